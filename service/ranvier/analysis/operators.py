"""What is known of each operator: which inputs carry data, and across which axes it combines it.

An operator that is not listed is taken to combine everything, at any cost. Any input that is neither data nor a size,
such as an axis or a scale, must be the same for every caller.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

type Trace = Mapping[str, NDArray[Any]]  # every tensor of one run

ALL = range(1 << 16)
TO_THE_END = 2**31 - 1  # exporters write this, or more, for a slice with no end


@dataclass(frozen=True)
class Step:
    """One node, as it ran."""

    node: onnx.NodeProto
    trace: Trace
    opset: int

    def shape(self, place: int = 0) -> tuple[int, ...]:
        return self.trace[self.node.input[place]].shape

    def setting(self, name: str, default: Any = None, place: int | None = None) -> Any:
        """An attribute, or the input at that place, which is where later opsets put many of them."""
        for attribute in self.node.attribute:
            if attribute.name == name:
                return onnx.helper.get_attribute_value(attribute)
        given = self.node.input[place] if place is not None and place < len(self.node.input) else ""
        return self.trace[given].ravel().tolist() if given else default


type Across = Callable[[Step, int], Iterable[int]]  # of the input at that place; they may count from the end


def _none(step: Step, place: int) -> Iterable[int]:
    """Broadcasting or a product can still bring rows together, but the shape of the result then shows it."""
    return ()


def _every(step: Step, place: int) -> Iterable[int]:
    return range(len(step.shape(place)))


def _all_but_first(step: Step, place: int) -> Iterable[int]:
    return range(1, len(step.shape(place)))


def _of_a_table(step: Step, place: int) -> Iterable[int]:
    """A flat input is one row of features."""
    return list(_all_but_first(step, place)) or [0]


def _axis(default: int, place: int | None = None) -> Across:
    return lambda step, _: np.ravel(step.setting("axis", default, place)).tolist()


def _from_axis(default: int) -> Across:
    return lambda step, _: _every(step, 0)[step.setting("axis", default) :]  # type: ignore[index]


def _softmax(step: Step, place: int) -> Iterable[int]:
    return (_axis(-1) if step.opset >= 13 else _from_axis(1))(step, place)


def _reduced(step: Step, place: int) -> Iterable[int]:
    return step.setting("axes", place=1) or (() if step.setting("noop_with_empty_axes") else _every(step, place))


def _gathered(step: Step, place: int) -> Iterable[int]:
    return () if place else [step.setting("axis", 0)]


def _gathered_by_coordinates(step: Step, place: int) -> Iterable[int]:
    first = step.setting("batch_dims", 0)
    return [-1] if place else range(first, first + step.shape(1)[-1])


def _sliced(step: Step, place: int) -> Iterable[int]:
    starts, ends = step.setting("starts", place=1), step.setting("ends", place=2)
    axes, strides = step.setting("axes", range(len(starts)), 3), step.setting("steps", [1] * len(starts), 4)
    for start, end, axis, stride in zip(starts, ends, axes, strides, strict=True):
        if start or stride != 1 or not (end >= TO_THE_END or end == step.shape()[axis]):
            yield axis


def _padded(step: Step, place: int) -> Iterable[int]:
    pads = np.abs(np.reshape(step.setting("pads", place=1), (2, -1))).sum(axis=0)
    return [axis for axis, is_padded in zip(step.setting("axes", ALL, 3), pads, strict=False) if is_padded]


def _resized(step: Step, place: int) -> Iterable[int]:
    scales = step.setting("scales", place=2 if step.node.op_type == "Resize" and step.opset > 10 else 1)
    crops = step.setting("coordinate_transformation_mode") == b"tf_crop_and_resize"
    keeps_ratio = step.setting("keep_aspect_ratio_policy", b"stretch") != b"stretch"
    axes = step.setting("axes", _every(step, 0))
    return axes if crops or keeps_ratio else [a for a, s in zip(axes, scales or (), strict=False) if s != 1]


def _recurrent(step: Step, place: int) -> Iterable[int]:
    return () if place == 4 else (1, 2) if step.setting("layout") else (0, 2)


def _summed_by_letter(step: Step, place: int) -> Iterable[int]:
    terms, _, result = step.setting("equation").decode().replace(" ", "").partition("->")
    before, dots, after = terms.split(",")[place].partition("...")
    letters = before + "." * (len(step.shape(place)) - len(before + after) if dots else 0) + after
    is_repeated = [letter != "." and letters.count(letter) > 1 for letter in letters]
    return [axis for axis, letter in enumerate(letters) if letter not in result or is_repeated[axis]]


def _normalised_by_batch(step: Step, place: int) -> Iterable[int]:
    is_training = step.setting("training_mode") or len(step.node.output) > 1
    return (_every if is_training else _all_but_first)(step, place)


def _dropped(step: Step, place: int) -> Iterable[int]:
    return _every(step, place) if any(step.setting("training_mode", (), 2)) else ()


def _without_stop_words(step: Step, place: int) -> Iterable[int]:
    return _every(step, place) if step.setting("stopwords") else ()


class Operator(NamedTuple):
    across: Across
    data: Container[int] = (0,)
    sizes: Container[int] = ()  # the inputs that may hold the number of rows


def _each(names: str, operator: Operator) -> dict[str, Operator]:
    return dict.fromkeys(names.split(), operator)


OPERATORS: dict[str, Operator] = {
    **_each(
        """Abs Acos Acosh Add And Asin Asinh Atan Atanh BiasGelu Binarizer BitShift BitwiseAnd BitwiseNot BitwiseOr
        BitwiseXor Cast CastLike CategoryMapper Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp FastGelu Floor FusedMatMul
        Gelu Gemm Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LabelEncoder LeakyRelu Less
        LessOrEqual Log MatMul Max Mean Min Mish Mod Mul Neg Not OneHotEncoder Or PRelu Pow QuickGelu Reciprocal
        RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt StringConcat Sub Sum Swish
        Tan Tanh ThresholdedRelu Transpose Where Xor""",
        Operator(_none, ALL),
    ),
    **_each(
        """DequantizeLinear Flatten MatMulNBits OneHot QGemm QLinearLeakyRelu QLinearSigmoid QuantizeLinear Squeeze
        Tokenizer Unsqueeze""",
        Operator(_none),
    ),
    **_each("Expand Reshape Tile", Operator(_none, sizes=(1,))),
    **_each("QLinearAdd QLinearMatMul QLinearMul", Operator(_none, (0, 3))),
    **_each(
        """AveragePool Conv ConvInteger ConvTranspose DepthToSpace FusedConv GlobalAveragePool GlobalLpPool
        GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool QLinearAveragePool QLinearConv
        QLinearGlobalAveragePool SpaceToDepth""",
        Operator(_all_but_first),
    ),
    **_each(
        """Imputer LinearClassifier LinearRegressor Normalizer SVMClassifier SVMRegressor Scaler TfIdfVectorizer
        TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor""",
        Operator(_of_a_table),
    ),
    **_each(
        """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
        ReduceSumSquare""",
        Operator(_reduced),
    ),
    **_each("Hardmax LogSoftmax Softmax", Operator(_softmax)),
    **_each("ArgMax ArgMin Split", Operator(_axis(0))),
    **_each("LpNormalization TopK", Operator(_axis(-1))),
    **_each("LayerNormalization RMSNormalization SimplifiedLayerNormalization", Operator(_from_axis(-1))),
    **_each("SkipLayerNormalization SkipSimplifiedLayerNormalization", Operator(_all_but_first, (0, 1))),
    **_each("Concat GatherElements ScatterElements", Operator(_axis(0), ALL)),
    **_each("GRU LSTM RNN", Operator(_recurrent, (0, 4, 5, 6))),
    **_each("Resize Upsample", Operator(_resized, sizes=(3,))),
    **_each("DynamicQuantizeLinear DynamicQuantizeMatMul MatMulIntegerToFloat ScatterND", Operator(_every, ALL)),
    "ArrayFeatureExtractor": Operator(lambda step, place: () if place else [-1], (0, 1)),
    "Attention": Operator(_all_but_first, range(6)),
    "BatchNormalization": Operator(_normalised_by_batch),
    "CDist": Operator(_all_but_first),
    "ConstantOfShape": Operator(_none, (), (0,)),
    "CumSum": Operator(_axis(0, 1)),
    "Dropout": Operator(_dropped),
    "Einsum": Operator(_summed_by_letter, ALL),
    "EmbedLayerNormalization": Operator(_all_but_first, (0, 1, 7, 8)),
    "FeatureVectorizer": Operator(_of_a_table, ALL),
    "Gather": Operator(_gathered, (0, 1)),
    "GatherND": Operator(_gathered_by_coordinates, (0, 1)),
    "GridSample": Operator(_all_but_first, (0, 1)),
    "MatMulInteger": Operator(_none, ALL),
    "MaxPool": Operator(_normalised_by_batch),  # its second output counts places through the whole batch
    "MeanVarianceNormalization": Operator(lambda step, _: step.setting("axes", (0, 2, 3))),
    "MultiHeadAttention": Operator(_all_but_first, (0, 1, 2, 4, 5)),
    "Pad": Operator(_padded),
    "Slice": Operator(_sliced, sizes=(2,)),
    "StringNormalizer": Operator(_without_stop_words),
    "Trilu": Operator(lambda step, _: (-2, -1)),
}


def operator_of(node: onnx.NodeProto) -> Operator | None:
    return OPERATORS.get(node.op_type) if node.domain in ("", "ai.onnx", "ai.onnx.ml", "com.microsoft") else None
