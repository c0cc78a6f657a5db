package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"

	"github.com/tekqueue/tekqueue/internal/config"
)

func TestWatcherKeepsTheLastGoodFile(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "config.yaml")
	g.Expect(os.WriteFile(path, []byte("queueName: first"), 0o644)).To(Succeed())
	w, err := config.NewWatcher(path, logr.Discard())
	g.Expect(err).NotTo(HaveOccurred())
	after := func(text string, polls int) string {
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
		for range polls {
			w.Poll()
		}
		return w.Current().QueueName
	}
	g.Expect(after("", 1)).To(Equal("first"), "a file that is being rewritten")
	g.Expect(after("queueName: second", 2)).To(Equal("second"))
	g.Expect(after("queueName: [", 2)).To(Equal("second"))
	g.Expect(after("queueName: third", 2)).To(Equal("third"))
}
