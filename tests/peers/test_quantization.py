"""Quantisation against ggml, ONNX's reference and torchao, bit for bit."""

import warnings

import ggml
import memobj
import ml_dtypes
import numpy as np
import onnx.backend.test.case.node
import pytest
import torch
from huggingface_hub import hf_hub_download
from memobj import Memory
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from safetensors.numpy import load_file
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

NAMES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "int4": "s4",
    "uint4": "u4",
    "int8": "s8",
    "uint8": "u8",
    "int16": "s16",
    "uint16": "u16",
    "int32": "s32",
    "float4_e2m1fn": "f4_e2m1",
    "float8_e4m3fn": "f8_e4m3",
    "float8_e5m2": "f8_e5m2",
    "float8_e8m0fnu": "e8m0",
}


@pytest.fixture(params=["scalar", "best"])
def each_isa(request):
    best = memobj.library.mo_cpu_get_isa()
    memobj.call("mo_cpu_set_isa", 0 if request.param == "scalar" else best)
    yield
    memobj.call("mo_cpu_set_isa", best)


def on(array, name=None, shape=None):
    """ml_dtypes gives a nibble a whole byte, which is a stride of 2."""
    shape = array.shape if shape is None else shape
    text = f"{name or NAMES[array.dtype.name]}:{'x'.join(map(str, shape)) or 'scalar'}"
    if array.dtype.name in ("int4", "uint4", "float4_e2m1fn") and shape:
        text += ":strides=" + ",".join(str(2 * step) for step in array.reshape(shape).strides)
    memory = Memory.borrow(text, array.ctypes.data)
    memory.array = array
    return memory


def hard_blocks(count):
    """Rich in ties, zeros, tiny values and peaks just below a power of two."""
    draw = np.random.default_rng(1)
    steps = draw.choice([4, 8, 12, 15, 16, 30, 31, 32, 127, 254], (count, 1))
    values = np.rint(draw.uniform(-1, 1, (count, 32)) * steps)
    values[::7] = draw.normal(size=values[::7].shape)
    values[1::7] = np.maximum(values[1::7], 0) * draw.choice([1, -1], (len(values[1::7]), 1))
    values[2::7, 5] = 256 * (1 - draw.integers(0, 100, len(values[2::7])) * 2.0**-24)
    values[3::70] *= 0
    powers = np.where(draw.random((count, 1)) < 0.3, draw.integers(-115, 100, (count, 1)), -3)
    return (values * 2.0**powers).astype(np.float32)


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("name", ggml.WRITABLE)
def test_blocks_are_written_as_by_ggml(name):
    values = hard_blocks(40000)
    if name == "mxfp4":
        values[:3000] *= np.float32(2**-135)
    ours, theirs = np.zeros((2, len(values), ggml.size_of(name, 32)), np.uint8)
    memobj.reorder(on(ours, name, values.shape), on(values))
    ggml.Ggml().quantize(name, theirs.ctypes.data, values.ctypes.data, values.size)
    np.testing.assert_array_equal(ours, theirs)


def weights_to_search():
    draw, count = np.random.default_rng(3), 1 << 17
    real = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
    for name in ("wte", "wpe", "h.0.attn.c_attn", "h.2.mlp.c_proj", "h.5.mlp.c_fc"):
        yield real[f"transformer.{name}.weight"].ravel()[:count]
    yield from (draw.standard_t(freedom, count) * 0.02 for freedom in (1, 2, 3, 30))
    yield draw.laplace(size=count)
    yield draw.lognormal(size=count)
    yield draw.standard_normal(count) * np.where(draw.random(count) < 0.002, 100, 1)


@pytest.mark.parametrize("name", ggml.SEARCHED)
def test_k_quants_leave_less_error_than_ggmls(name):
    def squared_error(blocks):
        decoded = np.zeros_like(values)
        ggml.Ggml().dequantize(name, decoded.ctypes.data, blocks.ctypes.data, values.size)
        return np.square(decoded - values, dtype=np.float64).sum()

    for weights in weights_to_search():
        values = weights.astype(np.float32)
        ours, theirs = np.zeros((2, ggml.size_of(name, values.size)), np.uint8)
        memobj.reorder(on(ours, name, values.shape), on(values))
        ggml.Ggml().quantize(name, theirs.ctypes.data, values.ctypes.data, values.size)
        assert squared_error(ours) < squared_error(theirs)


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("name", ggml.TYPES)
def test_blocks_are_read_as_by_ggml(name):
    ours, theirs = np.zeros((2, 1 << 19), np.float32)
    blocks = np.random.default_rng(2).integers(0, 256, ggml.size_of(name, ours.size), np.uint8)
    memobj.reorder(on(ours), on(blocks, name, ours.shape))
    ggml.Ggml().dequantize(name, theirs.ctypes.data, blocks.ctypes.data, ours.size)
    theirs[np.isnan(theirs)] = np.nan
    np.testing.assert_array_equal(ours.view(np.uint32), theirs.view(np.uint32))


def as_onnx(operator, inputs, attributes, like):
    """Gives outputs of the types and shapes of `like`."""
    inputs = [np.array(array) for array in inputs]
    outputs = [np.zeros_like(array) for array in like]
    shape = inputs[0].shape
    if operator == "DynamicQuantizeLinear":
        factors = [on(array, shape=(1,) * len(shape)) for array in outputs[1:]]
        memobj.quantize(on(outputs[0]), on(inputs[0]), memobj.quant(memobj.MINMAX, shape, *factors))
        return outputs
    group, axis = list(shape), attributes.get("axis", 1)
    if attributes.get("block_size"):
        group = [1] * len(shape)
    if inputs[1].size > 1 or attributes.get("block_size"):
        group[axis] = attributes.get("block_size") or 1
    few = tuple(-(-dim // size) for dim, size in zip(shape, group, strict=True))
    factors = [on(array, shape=few) for array in inputs[1:]]
    if len(inputs) > 2 and "int" not in inputs[2].dtype.name:
        assert not inputs[2].astype(np.float32).any()
        factors[1] = on(np.zeros(few, np.uint8))
    quantizes = operator == "QuantizeLinear"
    flags = memobj.SATURATE * (quantizes and attributes.get("saturate", 1))
    how = memobj.quant(memobj.GIVEN, group, *factors, flags=flags)
    (memobj.quantize if quantizes else memobj.dequantize)(on(outputs[0]), on(inputs[0]), how)
    return outputs


def assert_same_bits(ours, theirs, name=""):
    for mine, other in zip(ours, theirs, strict=True):
        assert mine.astype(np.float64).tobytes() == other.astype(np.float64).tobytes(), name


def test_onnx_cases():
    operators = "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.case.node.collect_testcases(None)
    ran = []
    for case in cases:
        nodes = case.model.graph.node
        if len(nodes) != 1 or nodes[0].op_type not in operators:
            continue
        inputs, outputs = (
            [
                numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.array(x)
                for x in xs
            ]
            for xs in case.data_sets[0]
        )
        if all(array.dtype.name in NAMES for array in inputs + outputs):
            attributes = {a.name: helper.get_attribute_value(a) for a in nodes[0].attribute}
            ours = as_onnx(nodes[0].op_type, inputs, attributes, outputs)
            assert_same_bits(ours, outputs, case.name)
            ran.append(nodes[0].op_type)
    assert min(map(ran.count, operators[:2])) >= 10
    assert ran.count(operators[2]) >= 3


def check_against_the_reference(operator, inputs, outputs=1, **attributes):
    names = [f"in{i}" for i in range(len(inputs))]
    node = helper.make_node(operator, names, [f"out{i}" for i in range(outputs)], **attributes)
    theirs = ReferenceEvaluator(node).run(None, dict(zip(names, inputs, strict=True)))
    assert_same_bits(as_onnx(operator, inputs, attributes, theirs), theirs)
    return theirs[0]


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8, np.int16])
@pytest.mark.parametrize(("axis", "block"), [(1, 128), (0, 16), (-1, 5)])
def test_onnx_blocks(dtype, axis, block):
    draw = np.random.default_rng(3)
    values = (draw.integers(-40, 40, (70, 576)) / 8).astype(np.float32)
    few = list(values.shape)
    few[axis] = -(-few[axis] // block)
    scales = draw.choice([0.25, 0.3, -1, 0.02], few).astype(np.float32)
    factors = [scales, draw.integers(0, 8, few).astype(dtype)]
    how = {"axis": axis, "block_size": block}
    codes = check_against_the_reference("QuantizeLinear", [values, *factors], **how)
    check_against_the_reference("DequantizeLinear", [codes, *factors], **how)


def test_onnx_dynamic():
    for values in hard_blocks(300):
        check_against_the_reference("DynamicQuantizeLinear", [values], 3)


def weights(dtype):
    draw = torch.Generator().manual_seed(4)
    sizes = 2.0 ** torch.randint(-12, 6, (512, 16, 1), generator=draw)
    return (torch.randn(512, 16, 32, generator=draw) * sizes).view(512, 512).to(dtype)


def quantize_like(values, name, rule, group, scale_type, tensor_scale=None):
    codes = np.zeros((512, 256 if name == "f4_e2m1" else 512), np.uint8)
    scales = np.zeros((512, 512 // group), np.uint8)
    how = memobj.quant(rule, [1, group], on(scales, scale_type), None, tensor_scale)
    ours, back = on(codes, name, values.shape), np.zeros(values.shape, np.float32)
    memobj.quantize(ours, Memory.take(values), how)
    memobj.dequantize(on(back), ours, how)
    return scales, codes, back


@pytest.mark.parametrize("real", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dtype", ["float4_e2m1fn_x2", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize(("rule", "mode"), [(memobj.MX, "FLOOR"), (memobj.MX_CEIL, "RCEIL")])
def test_mx_as_torchao(real, dtype, rule, mode):
    values, theirs = weights(real), getattr(torch, dtype)
    scales, codes, back = quantize_like(values, NAMES[dtype.removesuffix("_x2")], rule, 32, "e8m0")
    expected = mx_tensor.to_mx(values, theirs, 32, mx_tensor.ScaleCalculationMode[mode])
    np.testing.assert_array_equal(scales, expected[0].view(torch.uint8))
    np.testing.assert_array_equal(codes, expected[1].view(torch.uint8))
    restored = mx_tensor.to_dtype(expected[1], expected[0], theirs, 32, torch.float32)
    np.testing.assert_array_equal(back, restored)


@pytest.mark.parametrize("levels", [1, 2])
def test_nvfp4_as_torchao(levels):
    values, whole = weights(torch.float32), np.ones((), np.float32)
    scales, codes, back = quantize_like(
        values, "f4_e2m1", memobj.NVFP4, 16, "f8_e4m3", on(whole) if levels == 2 else None
    )
    theirs = nvfp4_tensor.per_tensor_amax_to_scale(values.abs().max()) if levels == 2 else None
    assert whole == (theirs or 1)
    expected = nvfp4_tensor.NVFP4Tensor.to_nvfp4(values, per_tensor_scale=theirs)
    np.testing.assert_array_equal(scales, expected.scale.view(torch.uint8).view(scales.shape))
    np.testing.assert_array_equal(codes, expected.qdata.view(torch.uint8))
    np.testing.assert_array_equal(back, expected.dequantize(torch.float32))
