"""Samples of times and records, which are made from the integer operands."""

from samples.sample import lines

SAMPLES = lines(
    """
    v.astype(np.dtype([("a", "i1"), ("b", "f8")]))["b"], x.astype("i4,f8")[::-1].copy()
    v.astype("M8[D]").astype("M8[M]"), (v.astype("M8[h]") - w.astype("M8[D]")) / np.timedelta64(1, "m")
    v.astype("m8[2h]").astype(np.int64) * np.datetime_data(np.dtype("m8[2h]"))[1]
    x.astype("m8[s]").sum(axis=0), np.sort(v.astype("M8[s]")), np.diff(v.astype("M8[s]"))
    """,
    kinds="i",
    special_values=False,
)
