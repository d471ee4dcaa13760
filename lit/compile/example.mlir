// The GPT-2 example, over a model that always prefers the id after the last one, modulo 3.
// RUN: rm -rf %t && mkdir %t
// RUN: tenon compile %s -o %t/gpt2.o
// RUN: %cc -std=c11 -Wall -Wextra -Werror -I%t %source/examples/gpt2_generate.c %t/gpt2.o -lm -o %t/generate
// RUN: %t/generate %t/gpt2.weights.safetensors 4 2 1 | FileCheck %s
// CHECK: 2 1 2 0 1 2
// RUN: echo '{"\u0120to": 0, "\"be\"": 1, "Ġor": 2}' > %t/vocab.json
// RUN: env GPT2_VOCABULARY=%t/vocab.json %t/generate %t/gpt2.weights.safetensors 2 1 | FileCheck %s --check-prefix=TEXT
// TEXT: "be" or to

func.func @main(%input_ids: !torch.vtensor<[?,?],si64>) -> !torch.vtensor {
  %table = torch.vtensor.literal(dense<[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]> : tensor<3x3xf32>) : !torch.vtensor<[3,3],f32>
  %padding = torch.constant.int -1
  %false = torch.constant.bool false
  %logits = torch.aten.embedding %table, %input_ids, %padding, %false, %false : !torch.vtensor<[3,3],f32>, !torch.vtensor<[?,?],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor
  return %logits : !torch.vtensor
}
