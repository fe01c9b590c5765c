// Package ebmtest checks that a model keeps the contracts of package ebm.
//
// One call tests whatever the model offers, and skips the rest:
//
//	func TestIsing(t *testing.T) {
//		ebmtest.Run(t, newIsing(3), ebmtest.Settings{})
//	}
//
// Each check is a subtest:
//
//	Values             coordinates list distinct, finite values
//	Energy             no NaN; the state is neither changed nor kept
//	Concurrent         goroutines that share the model get the same answers
//	Delta              equals the difference of two energies and two log bases
//	Grad               equals central finite differences
//	DrawBase           valid draws; mass and moments equal those of enumeration
//	Chains/States      a state survives SetState and State; bad ones are refused
//	Chains/Energies    equal Energy, to the precision of float32 sums
//	Chains/Moves       chains move, and Move describes what they did
//	Chains/Streams     equal bits for any workers and any split of chains or sweeps
//	Chains/Invariance  sweeps preserve p_β, with a different β for each chain
//	Chains/Wrapper     the model's own chains decline a type that embeds it
//
// The comparisons with enumeration need a discrete model of at most 2¹⁶ states,
// so test a small instance as well as one of awkward size. They start from exact
// draws and use Bernstein's inequality, so they do not depend on how fast the
// chains mix, and a correct model fails one comparison in 10⁸. Run the tests
// with -race to get the most from the concurrency check.
package ebmtest
