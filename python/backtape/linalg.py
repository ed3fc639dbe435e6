"""Linear algebra. The last two axes of a batch of matrices are the rows and the columns."""

from __future__ import annotations

import collections

from backtape import _native, errors, raw_ops
from backtape._array import eye
from backtape._clipping import global_norm
from backtape._convert import as_flag, convert_inputs, convert_to_tensor, to_ints
from backtape._tensor import FloatLike, IntLike, IntsLike, Tensor, TensorBase, TensorLike

__all__ = [
    "adjoint",
    "band_part",
    "cholesky",
    "det",
    "diag",
    "diag_part",
    "einsum",
    "eye",
    "global_norm",
    "inv",
    "matmul",
    "matrix_transpose",
    "norm",
    "slogdet",
    "solve",
    "triangular_solve",
]


def _conj_if(condition: bool, x: TensorBase) -> TensorBase:
    return raw_ops.Conj(x) if condition and x.dtype.is_complex else x


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Tensor:
    """The matrix product of `a` and `b`, or of their transposes or conjugate transposes.

    As in NumPy, batches broadcast. A vector is a row on the left and a column on the right,
    transposed or not, and the result lacks its axis. Integers wrap.
    """
    if not (isinstance(a, TensorBase) and isinstance(b, TensorBase)):
        a, b = convert_inputs("MatMul", [a, b])
    if a.ndim == b.ndim == 2 and not (adjoint_a or adjoint_b):
        return raw_ops.MatMul(a, b, transpose_a, transpose_b)
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul: a factor can be transposed or adjoint, but not both")
    # The op conjugates what it transposes.
    x, y = _conj_if(transpose_a, a), _conj_if(transpose_b, b)
    flip_x, flip_y = transpose_a or adjoint_a, transpose_b or adjoint_b
    if a.ndim == 1:
        x = raw_ops.Reshape(x, [*a.shape, 1] if flip_x else [1, *a.shape])
    if b.ndim == 1:
        y = raw_ops.Reshape(y, [1, *b.shape] if flip_y else [*b.shape, 1])
    product = raw_ops.BatchMatMulV2(x, y, flip_x, flip_y)
    if a.ndim > 1 and b.ndim > 1:
        return product
    *batch, rows, columns = product.shape
    return raw_ops.Reshape(product, batch + [rows] * (a.ndim > 1) + [columns] * (b.ndim > 1))


def einsum(equation: str, *inputs: TensorLike) -> Tensor:
    """A sum of products, with a letter for each axis: `einsum("bij,bjk->bik", x, y)`.

    Letters that the output lacks are summed over, and one that a term repeats stands for a
    diagonal. "..." stands for a term's other axes. Without "->", the output is those axes and then
    the letters that appear once, in ASCII order. An axis of size 1 broadcasts against those of
    other inputs. Inputs are multiplied from left to right.
    """
    left, arrow, output = equation.partition("->")
    terms = left.split(",")
    if len(inputs) <= 2 or len(terms) != len(inputs):
        return raw_ops.Einsum(list(inputs), equation)
    if len(inputs) > 1024:
        raise ValueError(f"einsum: there are {len(inputs)} inputs; the limit is 1024")
    if not arrow:
        counts = collections.Counter(filter(str.isalpha, left))
        output = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    tensors = convert_inputs("Einsum", [inputs])
    product, labels = tensors[0], terms[0]
    for i in range(1, len(terms) - 1):
        needed = set(filter(str.isalpha, "".join(terms[i + 1 :]) + output))
        kept = "..." + "".join(dict.fromkeys(c for c in labels + terms[i] if c in needed))
        product = raw_ops.Einsum([product, tensors[i]], f"{labels},{terms[i]}->{kept}")
        labels = kept
    return raw_ops.Einsum([product, tensors[-1]], f"{labels},{terms[-1]}->{output}")


def norm(
    tensor: TensorLike,
    ord: FloatLike | str | None = "euclidean",
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The norm of vectors along one `axis`, of matrices along two, or of all elements as a vector.

    For vectors, `ord` is "euclidean" or any number: infinity gives the greatest modulus, and 0 the
    number of elements that are not 0. For matrices it is "euclidean" or "fro", which are the same,
    or 1 or infinity for the greatest sum of moduli in a column or in a row; their negatives give
    the least. Matrix norms that need singular values raise `errors.UnimplementedError`.

    The result is real, and overflows or underflows only if it must. An element that is 0 has a
    gradient of 0.
    """
    x = convert_to_tensor(convert_inputs("EuclideanNorm", [tensor])[0])
    axes = tuple(range(x.ndim) if axis is None else to_ints(axis))
    if axis is not None and len(axes) not in (1, 2):
        raise ValueError(f"norm: `axis` is {list(axes)}, but must be one axis, two, or None")
    if ord is not None and not isinstance(ord, str):
        if isinstance(ord, TensorBase):
            ord._refuse_if_followed("the order of a norm")
        is_matrix = axis is not None and len(axes) == 2
        measure = _native.matrix_norm if is_matrix else _native.vector_norm
        return measure(x, float(ord), axes, as_flag("keepdims", keepdims))
    if ord in (None, "euclidean") or (ord == "fro" and len(axes) == 2):
        return _native.vector_norm(x, 2.0, axes, as_flag("keepdims", keepdims))
    if ord == "nuc" and len(axes) == 2:
        raise errors.UnimplementedError(
            "norm: the nuclear norm is a sum of singular values, and there is no singular value "
            "decomposition"
        )
    raise ValueError(
        f"norm: `ord` is {ord!r}, but must be 'euclidean', a number, or 'fro' for matrices"
    )


def matrix_transpose(a: TensorLike, conjugate: bool = False) -> Tensor:
    """`a` with its last two axes swapped."""
    a = convert_to_tensor(a)
    if a.ndim < 2:
        raise ValueError(f"matrix_transpose: `a` of shape {a.shape} must have rank 2 or more")
    return raw_ops.Transpose(_conj_if(conjugate, a), [*range(a.ndim - 2), a.ndim - 1, a.ndim - 2])


def adjoint(matrix: TensorLike) -> Tensor:
    """The conjugate transpose of each matrix."""
    return matrix_transpose(matrix, conjugate=True)


def det(input: TensorLike) -> Tensor:
    """The determinant of each matrix. Its derivatives are right at singular matrices too."""
    return raw_ops.MatrixDeterminant(input)


def slogdet(input: TensorLike) -> tuple[Tensor, Tensor]:
    """The sign of each matrix's determinant, and the logarithm of its modulus."""
    sign, log_abs_determinant = raw_ops.LogMatrixDeterminant(input)
    return sign, log_abs_determinant


def inv(input: TensorLike, adjoint: bool = False) -> Tensor:
    """The inverse of each matrix, or of its adjoint. A singular one is an error."""
    return raw_ops.MatrixInverse(input, adjoint)


def solve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = False) -> Tensor:
    """The x for which `matrix`, or its adjoint, times x is `rhs`. The batches broadcast."""
    return raw_ops.MatrixSolve(matrix, rhs, adjoint)


def triangular_solve(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False
) -> Tensor:
    """As `solve`, with the lower or the upper triangle of `matrix`."""
    return raw_ops.MatrixTriangularSolve(matrix, rhs, lower, adjoint)


def cholesky(input: TensorLike) -> Tensor:
    """The lower triangular factor of each positive definite matrix, from its lower triangle."""
    return raw_ops.Cholesky(input)


def band_part(input: TensorLike, num_lower: IntLike, num_upper: IntLike) -> Tensor:
    """Each matrix with zeros outside a band. A negative number keeps the whole triangle."""
    return raw_ops.MatrixBandPart(input, num_lower, num_upper)


def diag(diagonal: TensorLike) -> Tensor:
    """Square matrices with the last axis of `diagonal` on their main diagonal."""
    return raw_ops.MatrixDiag(diagonal)


def diag_part(input: TensorLike) -> Tensor:
    """The main diagonal of each matrix."""
    return raw_ops.MatrixDiagPart(input)
