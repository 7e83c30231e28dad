"""`scipy.special`: some of its ufuncs, which all take one route, and its functions that are written in Python."""

from samples.sample import lines

SAMPLES = [
    *lines("""
    scipy.special.gammaln(x), scipy.special.jv(k, x), scipy.special.xlogy(x, v), scipy.special.sici(v)
    scipy.special.lambertw(x), scipy.special.zeta(x), scipy.special.zeta(np.abs(x) + 2, 3)
    """),
    *lines(
        """
    scipy.special.comb(x, v), scipy.special.comb(x, k, repetition=True), scipy.special.perm(x, k)
    scipy.special.factorial(x)
    scipy.special.logsumexp(x, 1, b=np.abs(v)), scipy.special.logsumexp(x, b=0.5, keepdims=True)
    scipy.special.roots_legendre(4), scipy.special.roots_chebyt(3), scipy.special.roots_chebyu(3), x
    scipy.special.roots_hermite(4), scipy.special.roots_hermitenorm(3), scipy.special.roots_laguerre(3), x
    scipy.special.roots_jacobi(4, 1, 0.5), scipy.special.roots_genlaguerre(3, 2, mu=True), x
    scipy.special.polygamma(k, x), scipy.special.softplus(x), scipy.special.assoc_laguerre(x, 2)
    scipy.special.multigammaln(np.abs(x) + 2, 3)
    scipy.special.spherical_jn(i, x), scipy.special.spherical_yn(2, x, True), scipy.special.spherical_in(1, x)
    """,
        "iuf",
        special_values=False,
    ),
]
