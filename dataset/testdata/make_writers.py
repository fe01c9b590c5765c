"""Write writers.zip: one table as pandas, NumPy, SciPy, scikit-learn and R save it by default.

A member under read/ must give the table, and one under refuse/NAME/ an error that says NAME.
Run it in this folder, with Rscript on the path.
"""

import os
import pickle
import subprocess
import tempfile
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

R = """
x <- as.matrix(read.table("read/numpy.txt")); d <- as.data.frame(x)
named <- d; rownames(named) <- c("a b", "#1", "%c", "d")
years <- d; colnames(years) <- 2019:2021
write.csv(d, "read/r.csv"); write.csv2(d, "read/r.csv2"); write.table(d, "read/r.table")
write.csv(d, "read/r-no-names.csv", row.names = FALSE)
write.table(d, "read/r-unquoted.tsv", sep = "\\t", quote = FALSE)
write.csv(named, "read/r-named.csv"); write.table(named, "read/r-named.table")
write.csv(years, "read/r-years.csv"); write.table(years, "read/r-years.table")
write.table(d[c(1, 2, 3, 4), ], "read/r-bare.table", row.names = FALSE, col.names = FALSE)
capture.output(print(d), file = "read/r-print.txt")
saveRDS(d, "refuse/RDS/r.rds"); save(d, file = "refuse/RData/r.RData")
"""


def refuse(name: str, file: str) -> str:
    os.makedirs(f"refuse/{name}", exist_ok=True)
    return f"refuse/{name}/{file}"


def write_all() -> None:
    os.makedirs("read")
    x = np.array([[0.5, 0, -1.25], [1500.5, 2, 0], [0, 0.125, 3], [7.5, 1e-5, 1]])
    np.savetxt("read/numpy.txt", x)
    np.savetxt("read/numpy-header.csv", x, delimiter=",", header="a,b,c", footer="end")

    plain, d = pd.DataFrame(x), pd.DataFrame(x, columns=list("abc"))
    frames = {
        "plain": plain,
        "named": d,
        "subset": plain.set_axis([5, 0, 2], axis=1),
        "years": plain.set_axis([2019, 2020, 2021], axis=1),
        "shuffled": d.set_axis([7, 2, 9, 4]),
        "marks": d.set_axis(["s", "#1", "%CD4", "Mouse # 2"]),
        "dates": d.set_axis(pd.date_range("2024-03-01", periods=4, freq="6h")),
        "two-row-levels": d.set_axis(pd.MultiIndex.from_product([["u", "v"], ["p", "q"]])),
        "two-column-levels": d.set_axis(pd.MultiIndex.from_product([["g"], list("abc")]), axis=1),
        "label": plain.assign(label=[3, 1, 4, 1]),
        "remarks": d.assign(note=['two\nlines', 'a "b"', "c, d", ""]),
    }
    for name, frame in frames.items():
        frame.to_csv(f"read/pandas-{name}.csv")
    plain.to_csv("read/pandas-no-index.csv", index=False)
    plain.to_csv("read/pandas.tsv", sep="\t")
    d.to_csv("read/pandas.csv.zip")
    d.to_string("read/pandas-string.txt")
    plain.to_string("read/pandas-string-plain.txt")
    pd.read_csv("read/pandas-named.csv").to_csv("read/pandas-twice.csv")

    d.to_json(refuse("json", "pandas.json"))
    d.to_html(refuse("HTML", "pandas.html"))
    d.to_xml(refuse("XML", "pandas.xml"), parser="etree")
    d.to_parquet(refuse("parquet", "pandas.parquet"))
    d.to_feather(refuse("Feather", "pandas.feather"))
    d.to_stata(refuse("Stata", "pandas.dta"))
    d.to_excel(refuse("spreadsheet", "pandas.xlsx"))
    d.to_pickle(refuse("pickle", "pandas.pkl"))
    d.to_csv(refuse("xz", "pandas.csv.xz"))
    d.to_csv(refuse("bz2", "pandas.csv.bz2"))
    d.to_csv(refuse("tar", "pandas.csv.tar.gz"))
    joblib.dump(x, refuse("pickle", "joblib.pkl"))
    Path(refuse("pickle", "array.pkl")).write_bytes(pickle.dumps(x))
    sparse = scipy.sparse.csc_array(x)
    scipy.io.mmwrite(refuse("Matrix Market", "dense.mtx"), x)
    scipy.io.mmwrite(refuse("Matrix Market", "sparse.mtx"), sparse)
    scipy.io.hb_write(refuse("Harwell-Boeing", "sparse.hb"), sparse)
    scipy.io.savemat(refuse("MATLAB", "x.mat"), {"x": x})
    scipy.sparse.save_npz(refuse("sparse matrix", "csc.npz"), sparse)
    scipy.sparse.save_npz(refuse("sparse matrix", "coo.npz"), sparse.tocoo())
    dump_svmlight_file(x, [0, 1, 1, 0], refuse("svmlight", "x.svm"))
    dump_svmlight_file(np.eye(3), [0, 1, 1], refuse("svmlight", "one-hot.svm"), comment="eye")
    refuse("RDS", "")
    refuse("RData", "")
    subprocess.run(["Rscript", "-"], input=R, text=True, check=True)


if __name__ == "__main__":
    with zipfile.ZipFile("writers.zip", "w", zipfile.ZIP_DEFLATED) as out, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_all()
        for path in sorted(Path().rglob("*.*")):
            out.writestr(zipfile.ZipInfo(str(path)), path.read_bytes(), zipfile.ZIP_DEFLATED)
