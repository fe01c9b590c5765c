// Package dataset reads data files into compact matrices, one sample a row, and
// prepares them for training.
//
// [Read] recognises a file by its content, gzipped or not:
//
//   - text tables: CSV and TSV, Kaggle's MNIST, .amat, .dat and genome .hapt files;
//   - NumPy .npy and .npz files of bools, integers or floats;
//   - IDX files, the format of MNIST.
//
// [ReadMixed] reads a text table of words, numbers and gaps, and writes it back
// with the gaps filled.
//
// [ReadFASTA] reads aligned sequences, also from A3M and Stockholm files, and
// [SequenceWeights] weights them.
// [WriteNPY] and [WriteFASTA] write results. [Threshold], [Stochastic] and
// [Redrawn] make data binary, and [Split], [Select] and [Slice] hold rows out.
//
// # Text tables
//
// A table gives the same matrix however it was saved: with commas, semicolons and
// decimal commas, tabs or spaces; in UTF-8, UTF-16 or an 8-bit encoding; with
// quotes, blank rows, comments, titles, a header or a trailing separator; with
// True and False, or 1.0e+00. Columns of text at the start of a row become
// [Table.Names]. A column becomes [Table.Labels] if the header calls it "label" or
// the like, or if it is a last column of text. An index is left out if the header
// shows it to be one. [Table.Notes] lists what was set aside.
//
// No column is set aside for its numbers alone. Where the file allows two
// readings, as when its first row holds years, Read fails and names the field of
// [ReadSettings] that settles it. An empty cell is an error or, on request, NaN;
// it is never 0.
//
// # Storage
//
// Every matrix is a gonum [mat.Matrix] in the smallest form that holds its values
// exactly:
//
//	0 and 1                        1 bit, as *Bits
//	−1 and 1                       1 bit
//	whole numbers from 0 to 255    1 byte, as *Bytes
//	any 256 distinct values        1 byte
//	values exact in float32        4 bytes
//	anything else                  8 bytes
//
// Each row costs 24 bytes more. The models of this module read these matrices a
// row at a time and never expand them. Use [mat.DenseCopyOf] for linear algebra.
//
// # Limits
//
// Memory follows the data that has been read, never a size that a header claims.
// [ReadSettings.MaxBytes] states the limits on a file's content and on memory. A
// row has at most 2²⁰ columns, and a line of text at most 64 MiB. Integers beyond
// 2⁵³ are rounded to float64. A matrix that is passed in may have 2³⁰ rows, 2³⁰
// columns and 2⁴⁰ values.
package dataset
