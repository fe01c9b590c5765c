// Package entrypoints holds one test, which gives nil, empty, negative and huge
// arguments to every exported function that can return an error. Under a cap on
// memory, each must return: it may not panic, exhaust the memory or ignore its
// context. A new function fails the test until calls_test.go has a valid call of it.
package entrypoints
