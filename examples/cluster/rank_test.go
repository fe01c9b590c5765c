package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFindProcess(t *testing.T) {
	type env = map[string]string
	for name, c := range map[string]struct {
		env  env
		want process
	}{
		"alone":           {nil, process{0, 1, false}},
		"MPICH":           {env{"PMI_RANK": "1", "PMI_SIZE": "2"}, process{1, 2, true}},
		"srun":            {env{"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "8"}, process{2, 8, true}},
		"a batch script":  {env{"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, process{0, 1, false}},
		"mpirun in Slurm": {env{"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", "OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "4"}, process{3, 4, true}},
		"out of range":    {env{"PMI_RANK": "2", "PMI_SIZE": "2"}, process{}},
		"not a number":    {env{"PMI_RANK": "x", "PMI_SIZE": "2"}, process{}},
	} {
		got, err := findProcess(func(name string) string { return c.env[name] })
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want == process{}, err != nil, name)
	}
}

func TestSharesCoverEveryChainOnce(t *testing.T) {
	for _, size := range []int{1, 4, 10, 13} {
		next := 0
		for rank := range size {
			first, n := process{rank: rank, size: size}.share(10)
			assert.Equal(t, next, first)
			next += n
		}
		assert.Equal(t, 10, next)
	}
}
