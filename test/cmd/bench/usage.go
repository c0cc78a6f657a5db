package main

import (
	"time"

	"github.com/prometheus/procfs"
)

// A usage is what a contender's processes have taken so far.
type usage struct {
	cpu time.Duration
	// mib is the resident memory now, the programs' own code included.
	mib, peakMiB float64
}

func (a *arena) usage() (sum usage, err error) {
	for _, process := range a.processes {
		proc, err := procfs.NewProc(process.Pid())
		if err != nil {
			return sum, err
		}
		stat, err := proc.Stat()
		if err != nil {
			return sum, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return sum, err
		}
		sum.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		sum.mib += float64(status.VmRSS) / (1 << 20)
		sum.peakMiB += float64(status.VmHWM) / (1 << 20)
	}
	return sum, nil
}
