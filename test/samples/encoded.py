"""Samples of times and records, which are made from the integer operands."""

from samples.sample import lines

SAMPLES = lines(
    """
    v.astype(np.dtype([("a", "i1"), ("b", "f8")]))["b"], x.astype("i4,f8")[::-1].copy()
    v.astype("M8[D]").astype("M8[M]"), (v.astype("M8[h]") - w.astype("M8[D]")) / np.timedelta64(1, "m")
    v.astype("m8[2h]").astype(np.int64) * np.datetime_data(np.dtype("m8[2h]"))[1]
    x.astype("m8[s]").sum(axis=0), np.sort(v.astype("M8[s]")), np.diff(v.astype("M8[s]"))
    np.unique(v.astype("M8[s]")), np.argsort(v.astype("m8[s]"), stable=True), x.astype("M8[h]").max(axis=1)
    np.searchsorted(np.sort(v.astype("M8[D]")), w.astype("M8[h]")), np.isnat(v.astype("m8[s]") * 1.5)
    r = np.rec.fromarrays([v, w], names="a,b"); r[r.a > 0], r[i], np.sort(r, order="b")
    r = x.astype("i2,f8"); r["f1"] += r["f0"]; r, r["f1"].sum(axis=0), np.concatenate([r, r])
    """,
    kinds="i",
    special_values=False,
)
