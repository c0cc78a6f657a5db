package config

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/tekqueue/tekqueue/internal/metrics"
)

// pollInterval is short beside the minute that a kubelet takes to update a ConfigMap.
// Reading by name, unlike a file watch, follows the symlink that the kubelet swaps.
const pollInterval = time.Second

// A Watcher holds the last good configuration from a file.
type Watcher struct {
	path    string
	log     logr.Logger
	current atomic.Pointer[Config]
	// tried is the text that was last loaded or rejected, and seen the text at the last poll.
	tried, seen []byte
}

// NewWatcher loads the file, which must be good.
func NewWatcher(path string, log logr.Logger) (*Watcher, error) {
	w := &Watcher{path: path, log: log}
	config, text, err := load(path)
	w.tried, w.seen = text, text
	w.current.Store(config)
	return w, err
}

// Current is the configuration in force.
func (w *Watcher) Current() *Config { return w.current.Load() }

// NeedLeaderElection is false, because every replica serves intake.
func (*Watcher) NeedLeaderElection() bool { return false }

// Start reloads until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	for ticks := time.Tick(pollInterval); w.path != ""; w.Poll() {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
	return nil
}

// Poll takes up a change once two polls agree on it. A file that is being
// rewritten is briefly empty, which would be a valid configuration with no rules.
func (w *Watcher) Poll() {
	text, err := os.ReadFile(w.path)
	if err != nil {
		text = fmt.Append(nil, err)
	}
	settled := bytes.Equal(text, w.seen)
	if w.seen = text; !settled || bytes.Equal(text, w.tried) {
		return
	}
	w.tried = text
	var config *Config
	if err == nil {
		config, err = Parse(text)
	}
	metrics.ConfigReloaded(err)
	if err != nil {
		w.log.Error(err, "Keeping the last good configuration", "file", w.path)
		return
	}
	w.current.Store(config)
	w.log.Info("Reloaded the configuration", "file", w.path)
}
