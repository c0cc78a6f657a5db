package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	// These differ from run to run, and with them the width of their columns.
	varying = regexp.MustCompile(`\b\d+(m\d+)?s\b|spec-\w{5}`)
	padding = regexp.MustCompile(` {3,}`)
)

// ExpectGolden waits for output to match testdata/<name>.txt. UPDATE_GOLDEN=1 writes the file instead.
func ExpectGolden(name string, output func() []byte) {
	GinkgoHelper()
	file := filepath.Join("testdata", name+".txt")
	normal := func() string { return padding.ReplaceAllString(varying.ReplaceAllString(string(output()), "*"), "   ") }
	if os.Getenv("UPDATE_GOLDEN") != "" {
		time.Sleep(3 * time.Second)
		Expect(os.WriteFile(file, []byte(normal()), 0o644)).To(Succeed())
	}
	Eventually(normal).WithPolling(250 * time.Millisecond).Should(Equal(string(Must(os.ReadFile(file)))))
}
