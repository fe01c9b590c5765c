// Package dataset reads data files into compact matrices, one sample a row.
package dataset
