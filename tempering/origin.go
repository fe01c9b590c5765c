package tempering

// origin says which chains of which run a result holds.
type origin struct {
	Seed                  uint64
	First, Chains, Sweeps int

	ladder Ladder
}
