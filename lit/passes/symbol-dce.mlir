// RUN: tenon opt --symbol-dce %s | FileCheck %s --implicit-check-not=dead

// CHECK: @read_slot
torch.global_slot "private" @read_slot : !torch.int
torch.global_slot "private" @dead_slot : !torch.int

// CHECK: func.func @main
func.func @main() {
  call @reached() : () -> ()
  return
}

// CHECK: func.func private @reached
func.func private @reached() {
  %0 = torch.global_slot.get @read_slot : !torch.int
  return
}

func.func private @dead_cycle() {
  %0 = torch.global_slot.get @dead_slot : !torch.int
  call @dead_cycle() : () -> ()
  return
}
