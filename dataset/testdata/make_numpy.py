"""Write the NumPy files that the tests read. Run it in this folder."""

import numpy as np
from numpy.typing import NDArray


def images(code: str) -> NDArray[np.generic]:
    """Return 2 images of 3 x 4 values; the tests compute the same ones."""
    k = np.arange(24).reshape(2, 3, 4)
    values = {"b": k % 3 == 0, "u": 11 * k, "i": 5 * k - 60, "f": (k - 10) / 8}
    return values[code[0]].astype(code)


def main() -> None:
    arrays = {}
    for code in [
        "b1",
        "u1",
        "u2",
        "u4",
        "u8",
        "i1",
        "i2",
        "i4",
        "i8",
        "f2",
        "f4",
        "f8",
    ]:
        for name, mark in (("little", "<"), ("big", ">")):
            array = images(code).astype(mark + code)
            arrays[f"{code}_{name}_c"] = array
            arrays[f"{code}_{name}_fortran"] = np.asfortranarray(array)
    np.savez_compressed("types.npz", allow_pickle=False, **arrays)

    np.savez("labelled.npz", y=np.array([7, 2]), x=images("u1"))
    np.savez(
        "refused.npz",
        complex=np.ones((2, 2), complex),
        text=np.array([["a"]]),
        fields=np.zeros(2, [("a", "f4"), ("b", "i2")]),
        scalar=np.array(1.0),
        empty=np.zeros((0, 3)),
        nan=np.array([[1, 2], [np.nan, 4]], "f2"),
        inf=np.array([[1, -np.inf]], "f2"),
    )
    np.save("float64.npy", images("f8").reshape(2, 12))
    np.save("uint8.npy", images("u1").reshape(2, 12))
    for major in (2, 3):
        with open(f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, images("f4"), version=(major, 0))


if __name__ == "__main__":
    main()
