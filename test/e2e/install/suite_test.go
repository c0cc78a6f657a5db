// Package install tries what an admin does, with the binary and manifests from make dist.
package install

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

var (
	ctx  = context.Background()
	dist string
)

func TestInstall(t *testing.T) {
	// Ginkgo's other processes run none of these serial specs.
	options := sandbox.Options{}
	if GinkgoParallelProcess() == 1 {
		RegisterTestingT(t)
		dist = t.TempDir()
		inRepo("make", "dist", "DIST="+dist, "VERSION=1.2.3")
		options.Binary = filepath.Join(dist, runtime.GOOS+"-"+runtime.GOARCH, "tekqueue")
	}
	RunSuite(t, "Installing and operating", options)
}

func inRepo(program string, args ...string) string {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = sandbox.RepoPath(".")
	return succeed(cmd)
}

func succeed(cmd *exec.Cmd) string {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	ExpectWithOffset(2, err).NotTo(HaveOccurred(), stderr.String())
	return string(out)
}

func tempFile(text string) string {
	file := filepath.Join(GinkgoT().TempDir(), "file.yaml")
	Expect(os.WriteFile(file, []byte(text), 0o644)).To(Succeed())
	return file
}

// The specs share one cluster and the last one uninstalls from it.
var _ = Describe("An admin", Serial, Ordered, ContinueOnFailure, func() {
	Describe("installing", installing)
	Describe("operating", operating)
	Describe("following the docs", followingTheDocs)
})
