"""MediaPipe's TFLite networks as ONNX graphs: channels first, any batch size, and only the wanted outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from onnx import helper, numpy_helper

_TYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_CHANNELS_FIRST = (0, 3, 1, 2)


def _dense(values: np.ndarray, tensor: Any) -> np.ndarray:
    """Undo TFLite's compression, in which each axis in turn is whole or a list of rows."""
    sparsity, shape = tensor.Sparsity(), tensor.ShapeAsNumpy()
    assert not sparsity.BlockMapLength() and (np.diff(sparsity.TraversalOrderAsNumpy()) == 1).all()
    vectors = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}

    def listed(kind: int, table: Any) -> np.ndarray:
        (vector := vectors[kind]()).Init(table.Bytes, table.Pos)
        return vector.ValuesAsNumpy().astype(int)

    places = np.zeros(1, int)
    for axis, size in enumerate(shape):
        if (about := sparsity.DimMetadata(axis)).Format() == tflite.DimensionType.DENSE:
            places = (places[:, None] * size + np.arange(size)).ravel()
        else:
            counts = np.diff(listed(about.ArraySegmentsType(), about.ArraySegments()))
            places = np.repeat(places, counts) * size + listed(about.ArrayIndicesType(), about.ArrayIndices())
    dense = np.zeros(shape, values.dtype)
    dense.flat[places] = values
    return dense


class _Converter:
    """A method for each TFLite operator. It takes tensor numbers and options, and gives the result's name."""

    def __init__(self, content: bytes) -> None:
        self.model = tflite.Model.GetRootAs(content)
        self.graph = self.model.Subgraphs(0)
        operators = map(self.graph.Operators, range(self.graph.OperatorsLength()))
        self.makers = {operator.Outputs(0): operator for operator in operators}
        self.names: dict[int, str] = {}
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def shape(self, tensor: int) -> list[int]:
        return self.graph.Tensors(tensor).ShapeAsNumpy().tolist()

    def kind(self, tensor: int) -> str:
        return tflite.opcode2name(
            self.model.OperatorCodes(self.makers[tensor].OpcodeIndex()).BuiltinCode()
        ).lower()

    def constant(self, number: int) -> np.ndarray:
        if number in self.makers:  # DEQUANTIZE or DENSIFY
            return self.constant(self.makers[number].Inputs(0)).astype(np.float32)
        tensor = self.graph.Tensors(number)
        values = self.model.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        return _dense(values, tensor) if tensor.Sparsity() else values.reshape(self.shape(number))

    def node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.weights.append(numpy_helper.from_array(value, f"weight{len(self.weights)}"))
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def value(self, tensor: int) -> str:
        """Converts what this tensor needs and nothing else, which prunes the other branches."""
        if tensor not in self.names:
            operator = self.makers[tensor]
            options = None
            if table := operator.BuiltinOptions():
                kinds = {number: name for name, number in vars(tflite.BuiltinOptions).items()}
                (options := getattr(tflite, kinds[operator.BuiltinOptionsType()])()).Init(
                    table.Bytes, table.Pos
                )
            name = getattr(self, self.kind(tensor))(
                *operator.InputsAsNumpy().tolist(), options=options, out=tensor
            )
            activation = getattr(options, "FusedActivationFunction", int)()
            if activation == tflite.ActivationFunctionType.RELU6:
                name = self.node("Clip", name, np.array(0, np.float32), np.array(6, np.float32))
            elif activation == tflite.ActivationFunctionType.RELU:
                name = self.node("Relu", name)
            self.names[tensor] = name
        return self.names[tensor]

    def _window(self, x: int, out: int, kernel: Sequence[int], options: Any) -> tuple[str, dict[str, Any]]:
        strides = [options.StrideH(), options.StrideW()]
        lacking = np.maximum((np.array(self.shape(out)[1:3]) - 1) * strides + kernel - self.shape(x)[1:3], 0)
        pads = np.array([lacking // 2, lacking - lacking // 2])
        # A convolution pads for free.
        if x in self.makers and self.kind(x) == "pad" and not isinstance(options, tflite.Pool2DOptions):
            inner, amounts = self.makers[x].Inputs(0), self.constant(self.makers[x].Inputs(1))
            if not amounts[3].any():
                x, pads = inner, pads + amounts[1:3].T
        return self.value(x), {
            "kernel_shape": list(kernel),
            "strides": strides,
            "pads": pads.ravel().tolist(),
        }

    def conv_2d(self, x: int, weights: int, bias: int, options: Any, out: int) -> str:
        name, window = self._window(x, out, self.shape(weights)[1:3], options)
        return self.node(
            "Conv", name, self.constant(weights).transpose(_CHANNELS_FIRST), self.constant(bias), **window
        )

    def depthwise_conv_2d(self, x: int, weights: int, bias: int, options: Any, out: int) -> str:
        name, window = self._window(x, out, self.shape(weights)[1:3], options)
        kernels = self.constant(weights).transpose(3, 0, 1, 2)
        return self.node("Conv", name, kernels, self.constant(bias), group=self.shape(x)[3], **window)

    def max_pool_2d(self, x: int, options: Any, out: int) -> str:
        name, window = self._window(x, out, [options.FilterHeight(), options.FilterWidth()], options)
        return self.node("MaxPool", name, **window)

    def fully_connected(self, x: int, weights: int, bias: int, **_: Any) -> str:
        return self.node("Gemm", self.value(x), self.constant(weights), self.constant(bias), transB=1)

    def pad(self, x: int, amounts: int, **_: Any) -> str:
        return self.node(
            "Pad", self.value(x), self.constant(amounts)[list(_CHANNELS_FIRST)].T.ravel().astype(np.int64)
        )

    def add(self, a: int, b: int, **_: Any) -> str:
        return self.node("Add", self.value(a), self.value(b))

    def relu(self, x: int, **_: Any) -> str:
        return self.node("Relu", self.value(x))

    def prelu(self, x: int, slopes: int, **_: Any) -> str:
        return self.node("PRelu", self.value(x), self.constant(slopes).reshape(-1, 1, 1))

    def logistic(self, x: int, **_: Any) -> str:
        return self.node("Sigmoid", self.value(x))

    def mean(self, x: int, axes: int, **_: Any) -> str:
        return self.node("Flatten", self.node("GlobalAveragePool", self.value(x)))

    def resize_bilinear(self, x: int, size: int, options: Any, out: int) -> str:
        assert options.HalfPixelCenters()
        factor = self.shape(out)[1] / self.shape(x)[1]
        return self.node(
            "Resize", self.value(x), "", np.array([1, 1, factor, factor], np.float32), mode="linear"
        )

    def depth_to_space(self, x: int, options: Any, **_: Any) -> str:
        return self.node("DepthToSpace", self.value(x), blocksize=options.BlockSize())

    def strided_slice(self, x: int, *bounds: int, out: int, **_: Any) -> str:
        first = self.constant(bounds[0])[3:].astype(np.int64)  # only channels are ever sliced
        return self.node("Slice", self.value(x), first, first + self.shape(out)[3], np.array([1]))

    def reshape(self, x: int, *shape: int, out: int, **_: Any) -> str:
        channels_last = self.node("Transpose", self.value(x), perm=[0, 2, 3, 1])
        return self.node("Reshape", channels_last, np.array([-1, *self.shape(out)[1:]]))

    def concatenation(self, *parts: int, options: Any, **_: Any) -> str:
        return self.node("Concat", *map(self.value, parts), axis=options.Axis())


def to_onnx(content: bytes, outputs: Sequence[int], low: float) -> onnx.ModelProto:
    """It takes `pixels`, `[batch, 3, side, side]` from 0 to 255, which the network wants from `low` to 1."""
    converter = _Converter(content)
    image = converter.graph.Inputs(0)
    scaled = converter.node("Mul", "pixels", np.array((1 - low) / 255, np.float32))
    converter.names[image] = converter.node("Add", scaled, np.array(low, np.float32)) if low else scaled
    names = [converter.value(converter.graph.Outputs(number)) for number in outputs]
    side = converter.shape(image)[1]
    graph = helper.make_graph(
        converter.nodes,
        "network",
        [helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, ["batch", 3, side, side])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
        converter.weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
