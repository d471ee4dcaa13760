// A check that inference proves is dropped: x joined to itself can always be viewed as two rows. The one on `y` stays.
// RUN: tenon compile --emit=loops %s | FileCheck %s --implicit-check-not='must hold'
// CHECK: % 2 == 0 must hold

!vector = !torch.vtensor<[?],f32>
func.func @main(%x: !vector, %y: !vector) -> (!torch.vtensor, !torch.vtensor) {
  %zero = torch.constant.int 0
  %two = torch.constant.int 2
  %rest = torch.constant.int -1
  %sizes = torch.prim.ListConstruct %two, %rest : (!torch.int, !torch.int) -> !torch.list<int>
  %both = torch.prim.ListConstruct %x, %x : (!vector, !vector) -> !torch.list<vtensor>
  %joined = torch.aten.cat %both, %zero : !torch.list<vtensor>, !torch.int -> !vector
  %proven = torch.aten.view %joined, %sizes : !vector, !torch.list<int> -> !torch.vtensor
  %checked = torch.aten.view %y, %sizes : !vector, !torch.list<int> -> !torch.vtensor
  return %proven, %checked : !torch.vtensor, !torch.vtensor
}
