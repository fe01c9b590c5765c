package main

import (
	"fmt"
	"strconv"
)

// launchers lists the variables that hold a process's rank and the number of
// ranks. MPI comes first, as mpirun inside a Slurm job inherits Slurm's too.
var launchers = []struct{ rank, size string }{
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, // Open MPI
	{"PMI_RANK", "PMI_SIZE"},                         // MPICH and Intel MPI
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},         // srun; a batch script has only the first
}

// process is one of the size processes of a job.
type process struct {
	rank, size int
	launched   bool
}

func findProcess(getenv func(string) string) (process, error) {
	for _, l := range launchers {
		if getenv(l.rank) == "" || getenv(l.size) == "" {
			continue
		}
		rank, rankErr := strconv.Atoi(getenv(l.rank))
		size, sizeErr := strconv.Atoi(getenv(l.size))
		if rankErr != nil || sizeErr != nil || rank < 0 || rank >= size {
			return process{}, fmt.Errorf("%s=%s and %s=%s are not a rank and a number of ranks", l.rank, getenv(l.rank), l.size, getenv(l.size))
		}
		return process{rank: rank, size: size, launched: true}, nil
	}
	return process{size: 1}, nil
}

// share returns the process's range of chains. It is empty for some processes
// if there are more of them than chains.
func (p process) share(chains int) (first, n int) {
	first = p.rank * chains / p.size
	return first, (p.rank+1)*chains/p.size - first
}
