package cascade

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	historyKind = "cascade-history"
	monitorKind = "cascade-monitor"
	fileVersion = 1
)

// The tensors of a history, with a row for each record.
var (
	scalarTensors = map[string]func(*Record) *float64{
		"subspace_overlap": func(r *Record) *float64 { return &r.SubspaceOverlap },
		"residual":         func(r *Record) *float64 { return &r.Residual },
	}
	modeTensors = map[string]func(*Record) *[]float64{
		"singular_values": func(r *Record) *[]float64 { return &r.SingularValues },
		"rho":             func(r *Record) *[]float64 { return &r.Rho },
		"overlaps":        func(r *Record) *[]float64 { return &r.Overlaps },
	}
	estimateTensors = map[string]func(*Fluctuation) *ebm.Estimate{
		"magnetization":     func(f *Fluctuation) *ebm.Estimate { return &f.Magnetization },
		"abs_magnetization": func(f *Fluctuation) *ebm.Estimate { return &f.AbsMagnetization },
		"chi":               func(f *Fluctuation) *ebm.Estimate { return &f.Chi },
		"chi_abs":           func(f *Fluctuation) *ebm.Estimate { return &f.ChiAbs },
		"binder":            func(f *Fluctuation) *ebm.Estimate { return &f.Binder },
		"relaxation_time":   func(f *Fluctuation) *ebm.Estimate { return &f.RelaxationTime },
	}
)

// Save writes the history as a safetensors file. If that fails, an earlier file
// at path stays whole. For R records of K modes, and T transitions, it holds
//
//	variances                           K
//	update, sweeps, converged           R, as integers
//	subspace_overlap, residual          R
//	singular_values, rho, overlaps      R × K
//	transitions                         T × 3 integers: kind, mode, update
//
// and, if there were chains, magnetization, abs_magnetization, chi, chi_abs,
// binder and relaxation_time, each R × K × 3: value, standard error, ESS.
func (h *History) Save(path string) error {
	f := tensorfile.New(historyKind, fileVersion)
	if err := h.put(f); err != nil {
		return wrap(err)
	}
	return wrap(f.Write(path))
}

// LoadHistory reads a file that [History.Save] wrote.
func LoadHistory(path string) (*History, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, wrap(err)
	}
	h := new(History)
	if _, err = f.Expect(historyKind, fileVersion); err == nil {
		err = h.get(f)
	}
	if err != nil {
		return nil, fmt.Errorf("cascade: %s: %w", path, err)
	}
	return h, nil
}

// check returns an error unless the history has the shape of a monitor's.
func (h *History) check() error {
	modes := len(h.Variances)
	for i, r := range h.Records {
		lengths := []int{len(r.SingularValues), len(r.Rho), len(r.Overlaps)}
		if r.Modes != nil || h.Records[0].Modes != nil {
			lengths = append(lengths, len(r.Modes), len(h.Records[0].Modes))
		}
		if slices.Min(lengths) != modes || slices.Max(lengths) != modes {
			return fmt.Errorf("record %d does not have one value of each kind for each of the %d modes", i, modes)
		}
	}
	for i, t := range h.Transitions {
		if t.Kind != Critical && t.Kind != Ordered || t.Mode < 0 || t.Mode >= modes {
			return fmt.Errorf("transition %d is %+v, in a history of %d modes", i, t, modes)
		}
	}
	return nil
}

func (h *History) put(f *tensorfile.File) error {
	if err := h.check(); err != nil {
		return err
	}
	n, modes := len(h.Records), len(h.Variances)
	var updates, sweeps, transitions []int
	converged, values := make([]int, n), map[string][]float64{}
	for i, r := range h.Records {
		updates, sweeps = append(updates, r.Update), append(sweeps, r.Sweeps)
		if r.Converged {
			converged[i] = 1
		}
		for name, field := range scalarTensors {
			values[name] = append(values[name], *field(&r))
		}
		for name, field := range modeTensors {
			values[name] = append(values[name], *field(&r)...)
		}
		for _, mode := range r.Modes {
			for name, field := range estimateTensors {
				e := field(&mode)
				values[name] = append(values[name], e.Value, e.StdErr, e.ESS)
			}
		}
	}
	for _, t := range h.Transitions {
		transitions = append(transitions, int(t.Kind), t.Mode, t.Update)
	}
	f.PutFloats("variances", h.Variances)
	f.PutInts("update", updates)
	f.PutInts("sweeps", sweeps)
	f.PutInts("converged", converged)
	f.PutInts("transitions", transitions, len(h.Transitions), 3)
	for name := range scalarTensors {
		f.PutFloats(name, values[name])
	}
	for name := range modeTensors {
		f.PutFloats(name, values[name], n, modes)
	}
	for name := range estimateTensors {
		if values[name] != nil {
			f.PutFloats(name, values[name], n, modes, 3)
		}
	}
	return nil
}

// get fills an empty history.
func (h *History) get(f *tensorfile.File) error {
	variances, variancesErr := f.Floats("variances", tensorfile.Any)
	updates, updatesErr := f.Ints("update", tensorfile.Any)
	sweeps, sweepsErr := f.Ints("sweeps", len(updates))
	converged, convergedErr := f.Ints("converged", len(updates))
	transitions, transitionsErr := f.Ints("transitions", tensorfile.Any, 3)
	if err := cmp.Or(variancesErr, updatesErr, sweepsErr, convergedErr, transitionsErr); err != nil {
		return err
	}
	h.Variances = append(h.Variances, variances...)
	for i, update := range updates {
		h.Records = append(h.Records, Record{Update: update, Sweeps: sweeps[i], Converged: converged[i] != 0})
	}
	for t := range slices.Chunk(transitions, 3) {
		h.Transitions = append(h.Transitions, Transition{Kind: TransitionKind(t[0]), Mode: t[1], Update: t[2]})
	}
	if err := cmp.Or(h.getSpectra(f), h.getFluctuations(f)); err != nil {
		return err
	}
	return h.check()
}

func (h *History) getSpectra(f *tensorfile.File) error {
	n, modes := len(h.Records), len(h.Variances)
	for name, field := range scalarTensors {
		values, err := f.AnyFloats(name, n)
		if err != nil {
			return err
		}
		for i, value := range values {
			*field(&h.Records[i]) = value
		}
	}
	for name, field := range modeTensors {
		values, err := f.AnyFloats(name, n, modes)
		if err != nil {
			return err
		}
		for i := range h.Records {
			*field(&h.Records[i]) = slices.Clone(values[i*modes : (i+1)*modes])
		}
	}
	return nil
}

func (h *History) getFluctuations(f *tensorfile.File) error {
	if !f.Has("chi") {
		return nil
	}
	modes := len(h.Variances)
	for name, field := range estimateTensors {
		values, err := f.AnyFloats(name, len(h.Records), modes, 3)
		if err != nil {
			return err
		}
		for i := range len(values) / 3 {
			r := &h.Records[i/modes]
			if r.Modes == nil {
				r.Modes = make([]Fluctuation, modes)
			}
			*field(&r.Modes[i%modes]) = ebm.Estimate{Value: values[3*i], StdErr: values[3*i+1], ESS: values[3*i+2]}
		}
	}
	return nil
}
