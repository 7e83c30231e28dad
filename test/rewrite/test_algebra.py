"""The compiler's own rewrites pass the check, fire where they pay, and change no result."""

import numpy as np
import pytest
from rewriting import floats, program_of

import oarlock
from oarlock.nn import functional as F
from oarlock.rewrite import algebra
from oarlock.static import InputSpec
from oracle import assert_same, check


def simplified(program):
    with program.module() as module:
        counts = algebra.simplify(module, check=True)
        program.replace(module)
    return counts


def normalised(x, w, c):
    return F.batch_norm(F.conv2d(x, w, padding=1), c, c * c, -c, c + 1)


def with_bias(x, w, c):
    return F.batch_norm(F.conv2d(x, w, c, stride=2, dilation=2, groups=2), c, c * c, -c, c + 1, epsilon=0.1)


TRANSPOSES, PRODUCTS = {"merge_transposes": 1}, {"fold_transposes_into_products": 1}
CASES = {
    "cancelled": (lambda a: a.transpose(1, 2, 0).transpose(2, 0, 1) * 2, [(2, 3, 4)], TRANSPOSES),
    "composed": (lambda a: a.transpose(1, 0, 2).transpose(0, 2, 1) * 2, [(2, 3, 4)], TRANSPOSES),
    "both transposed": (lambda a, b: (a.T @ b.T).T + 1, [(2, 3), (4, 2)], PRODUCTS),
    "right transposed": (lambda a, b: (a @ b.T).swapaxes(1, 2) + 1, [(5, 3, 2), (4, 2)], PRODUCTS),
    "left transposed": (lambda a, b: (a.T @ b).T + 1, [(2, 3), (2, 4)], PRODUCTS),
    "with a vector": (lambda a, b: (a @ b.T).T + 1, [(2,), (4, 2)], {}),
    "narrow": (lambda x, u, v: (x @ u, x @ v), [(300, 5), (5, 3), (5, 4)], {"merge_narrow_products": 1}),
    "wide": (lambda x, u, v: (x @ u, x @ v), [(300, 5), (5, 30), (5, 4)], {}),
    "short": (lambda x, u, v: (x @ u, x @ v), [(3, 5), (5, 3), (5, 4)], {}),
    "batch norm": (normalised, [(2, 2, 9, 9), (4, 2, 3, 3), (4,)], {"fold_batch_norm": 1}),
    "batch norm and bias": (with_bias, [(2, 4, 20, 20), (4, 2, 3, 3), (4,)], {"fold_batch_norm": 1}),
    "more weights than outputs": (normalised, [(1, 8, 3, 3), (4, 8, 3, 3), (4,)], {}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rewrite_fires_where_it_should(name):
    function, shapes, expected = CASES[name]
    program = program_of(function, floats(*shapes))
    assert simplified(program) == expected
    check(function, floats(*shapes), compiled=program)


def test_a_rewrite_does_not_hide_a_dependence_on_memory_order():
    def flattened(a, b):
        product = (a @ b.T).T + 1
        product.reshape(-1)[0] = 7  # In NumPy this writes to a copy.
        return product

    with pytest.raises(oarlock.CompileError, match="another order"):
        check(flattened, floats((2, 3), (4, 3)))


def test_a_returned_view_stays_a_view():
    (a,) = floats((2, 3))
    assert np.shares_memory(oarlock.jit.to_static(lambda a: a.T.T)(a), a)


def test_folded_weights_are_read_on_every_call():
    x, w, c = floats((2, 2, 9, 9), (4, 2, 3, 3), (4,))
    compiled = check(lambda x: normalised(x, w, c), (x,))
    w *= 2
    assert_same(compiled(x), normalised(x, w, c))


def test_folding_keeps_errors():
    shapes = [(2, 2, 9, 9), (4, 2, 3, 3), (4,)]
    program = program_of(normalised, floats(*shapes), [InputSpec([2, None, 9, 9])])
    assert simplified(program) == {"fold_batch_norm": 1}
    check(normalised, floats((2, 3, 9, 9), *shapes[1:]), compiled=program)


@pytest.mark.models
def test_minilm():
    import minilm

    model, tokens = minilm.MiniLM(), minilm.tokenize("The oarlock holds the oar.")
    program = program_of(model.encode, [tokens], minilm.TOKENS)
    assert simplified(program) == {"merge_transposes": minilm.LAYERS}
    np.testing.assert_allclose(program(tokens), model.encode(tokens), atol=1e-4)


@pytest.mark.models
def test_resnet():
    import resnet

    model, images = resnet.pretrained(), floats((1, 3, 224, 224))
    model.eval()
    program = program_of(model, images, resnet.IMAGES)
    assert simplified(program) == {"fold_batch_norm": 6}
    np.testing.assert_allclose(program(*images), model(*images), atol=1e-4)
