// Package tempering samples ladders of distributions.
package tempering
