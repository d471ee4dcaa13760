"""The kernels and models that bench/gpu.py times. All but one are in bfloat16, with random weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    BertConfig,
    BertModel,
    ConvNextConfig,
    ConvNextModel,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaModel,
    ResNetConfig,
    ResNetModel,
)


@dataclass
class Work:
    function: Callable[..., Tensor]
    inputs: Sequence[Tensor]
    trained: Sequence[Tensor] = ()  # a step also takes the gradients of these
    least_bytes: int = 0  # that a step must read, if that is what bounds it


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16)


def matmul(rows: int, columns: int, depth: int) -> Work:
    return Work(lambda x, w: functional.linear(x, w), [normal(rows, depth), normal(columns, depth) * depth**-0.5])


def tf32_matmul(side: int) -> Work:
    torch.set_float32_matmul_precision("high")
    return Work(lambda x, w: functional.linear(x, w), [torch.randn(side, side) for _ in range(2)])


def convolution(channels: int, side: int, window: int, stride: int = 1, groups: int = 1, trains: bool = False) -> Work:
    tensors = normal(32, channels, side, side), normal(channels, channels // groups, window, window) / window
    inputs = [x.contiguous(memory_format=torch.channels_last).requires_grad_(trains) for x in tensors]
    return Work(
        lambda x, w: functional.conv2d(x, w, stride=stride, padding=window // 2, groups=groups),
        inputs,
        inputs if trains else (),
    )


def causal(heads: int, tokens: int, width: int, trains: bool = False) -> Work:
    inputs = [normal(2, heads, tokens, width).requires_grad_(trains) for _ in range(3)]
    return Work(
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        inputs,
        inputs if trains else (),
    )


def one_query(batch: int, heads: int, shared_heads: int, keys: int) -> Work:
    inputs = [normal(batch, heads, 1, 128), *(normal(batch, shared_heads, keys, 128) for _ in range(2))]
    return Work(lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, enable_gqa=True), inputs)


def bert() -> Work:
    model = BertModel(BertConfig(), add_pooling_layer=False).eval().bfloat16()
    mask = torch.arange(192) < torch.randint(96, 192, (24, 1))
    return Work(lambda ids, mask: model(ids, mask).last_hidden_state, [torch.randint(30000, (24, 192)), mask.long()])


def llama() -> Any:
    """Four of the layers of Llama 3 8B."""
    config = LlamaConfig(intermediate_size=14336, num_hidden_layers=4, num_key_value_heads=8, use_cache=False)
    return LlamaModel(config).eval().bfloat16()


def llama_prefill() -> Work:
    model = llama()
    return Work(lambda x: model(inputs_embeds=x).last_hidden_state, [normal(1, 2048, 4096)])


class Int8Linear(nn.Module):
    """It has a scale for each row of the weight."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.scales = nn.Buffer(weight.abs().amax(1) / 127)
        self.codes = nn.Buffer((weight / self.scales[:, None]).round().clamp(-127, 127).to(torch.int8))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.codes.to(x.dtype)) * self.scales


class Int4Linear(nn.Module):
    """It has two codes in a byte, and a scale for each 128."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        groups = weight.unflatten(1, (-1, 128))
        self.scales = nn.Buffer(groups.abs().amax(2, keepdim=True) / 7)
        codes = ((groups / self.scales).round() + 8).to(torch.uint8)
        self.codes = nn.Buffer(codes[..., 0::2] | codes[..., 1::2] << 4)

    def forward(self, x: Tensor) -> Tensor:
        codes = torch.stack([self.codes & 15, self.codes >> 4], -1).flatten(2)
        return functional.linear(x, ((codes.to(x.dtype) - 8) * self.scales).flatten(1))


def llama_decoding(quantised: Callable[[Tensor], nn.Module] | None = None, length: int = 4096) -> Work:
    """One token, which is written into a cache of fixed length."""
    model = llama()
    for name, module in list(model.named_modules()):
        if quantised and isinstance(module, nn.Linear):
            model.set_submodule(name, quantised(module.weight.detach()))
    caches = [[normal(1, 8, length, 128) for _ in range(2)] for _ in model.layers]
    for cache in (cache for pair in caches for cache in pair):
        torch._dynamo.mark_static_address(cache)  # or Inductor would do without CUDA graphs

    def step(x: Tensor, position: Tensor) -> Tensor:
        cos, sin = model.rotary_emb(x, position[None])
        is_seen = (torch.arange(length, device=x.device) <= position)[None]
        for layer, (keys, values) in zip(model.layers, caches, strict=True):
            own, normed = layer.self_attn, layer.input_layernorm(x)
            q, k, v = (part(normed).view(1, -1, 1, 128) for part in (own.q_proj, own.k_proj, own.v_proj))
            q, k = (t * cos + torch.cat([-t[..., 64:], t[..., :64]], -1) * sin for t in (q, k))
            keys[:, :, position], values[:, :, position] = k, v
            heads = functional.scaled_dot_product_attention(q, keys, values, is_seen, enable_gqa=True)
            x = x + own.o_proj(heads.view(x.shape))
            x = x + layer.mlp(layer.post_attention_layernorm(x))
        return x

    read = [*model.layers.state_dict().values(), *(cache for pair in caches for cache in pair)]
    return Work(step, [normal(1, 1, 4096), torch.tensor([length - 1])], least_bytes=sum(x.nbytes for x in read))


def vision(make: Callable[[], Any]) -> Work:
    model = make().eval().bfloat16().to(memory_format=torch.channels_last)
    images = normal(32, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    return Work(lambda x: model(x).last_hidden_state, [images])


def gpt2_training() -> Work:
    model: Any = GPT2LMHeadModel(GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, use_cache=False))

    model.loss_type = "ForCausalLM"  # without it, a logged warning breaks the graph

    def loss(ids: Tensor) -> Any:
        with torch.autocast("cuda", torch.bfloat16):
            return model(ids, labels=ids).loss

    return Work(loss, [torch.randint(50257, (8, 1024))], list(model.parameters()))


# How to make each, and the ratio that it should reach.
KERNELS: dict[str, tuple[Callable[[], Work], float]] = {
    "matmul_large": (partial(matmul, 8192, 8192, 4096), 0.97),
    "matmul_48_rows": (partial(matmul, 48, 8192, 8192), 0.97),
    "causal_128": (partial(causal, 16, 4096, 128), 0.95),
    "causal_256": (partial(causal, 8, 4096, 256), 0.95),
    "causal_128_training": (partial(causal, 16, 4096, 128, trains=True), 0.95),
    "causal_256_training": (partial(causal, 8, 4096, 256, trains=True), 0.95),
    "one_query": (partial(one_query, 4, 32, 8, 8192), 1.0),
    # These have no target: they are where Tenon is weakest.
    "matmul_1500_rows": (partial(matmul, 1500, 3072, 768), 0),
    "matmul_tf32": (partial(tf32_matmul, 4096), 0),
    "grouped_convolution": (partial(convolution, 512, 14, 3, groups=32), 0),
    "strided_training": (partial(convolution, 256, 112, 3, stride=2, trains=True), 0),
    "depthwise_training": (partial(convolution, 192, 112, 7, groups=192, trains=True), 0),
}
MODELS: dict[str, tuple[Callable[[], Work], float]] = {
    "bert": (bert, 1.1),
    "llama_prefill": (llama_prefill, 1.1),
    "llama_decoding": (llama_decoding, 1.1),
    "resnet50": (partial(vision, lambda: ResNetModel(ResNetConfig())), 1.1),
    "convnext": (partial(vision, lambda: ConvNextModel(ConvNextConfig(layer_scale_init_value=0.1))), 1.1),
    "gpt2_training": (gpt2_training, 1.0),
}
# They stay out of the models' mean, which they would flatter: neither peer has kernels for them.
QUANTISED: dict[str, tuple[Callable[[], Work], float]] = {
    "llama_decoding_int8": (partial(llama_decoding, Int8Linear), 1.1),
    "llama_decoding_int4": (partial(llama_decoding, Int4Linear), 1.1),
}
