package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	kubernetesModule = "k8s.io/kubernetes"
	kueueModule      = "sigs.k8s.io/kueue"
	tektonModule     = "github.com/tektoncd/pipeline"
	knativeModule    = "knative.dev/pkg"
)

type program struct{ name, pkg string }

var programs = []program{
	{"etcd", "go.etcd.io/etcd/server/v3"},
	{"kube-apiserver", kubernetesModule + "/cmd/kube-apiserver"},
	{"kube-controller-manager", kubernetesModule + "/cmd/kube-controller-manager"},
	{"kube-scheduler", kubernetesModule + "/cmd/kube-scheduler"},
	{"kubectl", kubernetesModule + "/cmd/kubectl"},
	{"kueue", kueueModule + "/cmd/kueue"},
	{"tekton-controller", tektonModule + "/cmd/controller"},
	{"tekton-webhook", tektonModule + "/cmd/webhook"},
	{"tekton-resolvers", tektonModule + "/cmd/resolvers"},
}

// Tekton listens on every interface, on some fixed ports, and has no setting
// for either. These edits to a scratch copy change its listen addresses only.
var loopbackEdits = []struct{ module, file, from, to string }{
	{tektonModule, "cmd/controller/main.go", `":"+port`, `"127.0.0.1:0"`},
	{tektonModule, "cmd/webhook/main.go", `":"+port`, `"127.0.0.1:0"`},
	{knativeModule, "injection/health_check.go", `":" + strconv.Itoa(port)`, `"127.0.0.1:" + strconv.Itoa(0)`},
	{knativeModule, "observability/runtime/pprof.go", `":" + port`, `"127.0.0.1:0"`},
	{knativeModule, "webhook/webhook.go", `fmt.Sprint(":", `, `fmt.Sprint("127.0.0.1:", `},
}

// Tools is a folder that holds the cluster's programs and their manifests.
type Tools string

// Path returns the location of one program or manifest.
func (t Tools) Path(name string) string { return filepath.Join(string(t), name) }

// RepoPath returns the location of a file in this checkout.
func RepoPath(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", name)
}

// BuildTools builds the pinned programs into the user's cache folder, unless
// this or another checkout has already done so.
func BuildTools(ctx context.Context, progress io.Writer) (Tools, error) {
	pins, err := os.ReadFile(RepoPath("test/tools/cluster/go.mod"))
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	recipe := sha256.Sum256(fmt.Append(pins, programs, loopbackEdits))
	tools := Tools(filepath.Join(cache, "tekqueue", fmt.Sprintf("cluster-%x", recipe[:6])))
	if err := os.MkdirAll(string(tools), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(tools.Path("lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(tools.Path("complete")); err == nil {
		return tools, nil
	}
	fmt.Fprintf(progress, "Building the cluster into %s. This happens once, and takes about ten minutes.\n", tools)
	if err := tools.build(ctx, progress); err != nil {
		return "", err
	}
	return tools, os.WriteFile(tools.Path("complete"), nil, 0o644)
}

func (t Tools) build(ctx context.Context, progress io.Writer) error {
	scratch := t.Path("src")
	defer os.RemoveAll(scratch)
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	if err := os.CopyFS(scratch, os.DirFS(RepoPath("test/tools/cluster"))); err != nil {
		return err
	}
	if _, err := goIn(ctx, scratch, "mod", "download", kubernetesModule, kueueModule, tektonModule, knativeModule); err != nil {
		return err
	}
	if err := bindTektonToLoopback(ctx, scratch); err != nil {
		return err
	}
	version, err := goIn(ctx, scratch, "list", "-m", "-f", "{{.Version}}", kubernetesModule)
	if err != nil {
		return err
	}
	// Tekton and Kueue exit at start on an API server that reports no version.
	ldflags := "-s -w -X k8s.io/component-base/version.gitVersion=" + version
	for i, p := range programs {
		fmt.Fprintf(progress, "  [%d/%d] %s ", i+1, len(programs), p.name)
		began := time.Now()
		if _, err := goIn(ctx, scratch, "build", "-ldflags", ldflags, "-o", t.Path(p.name), p.pkg); err != nil {
			return err
		}
		fmt.Fprintf(progress, "(%s)\n", time.Since(began).Round(time.Second))
	}
	return t.collectManifests(ctx, scratch)
}

func bindTektonToLoopback(ctx context.Context, scratch string) error {
	for _, module := range []string{tektonModule, knativeModule} {
		source, err := goIn(ctx, scratch, "list", "-m", "-f", "{{.Dir}}", module)
		if err != nil {
			return err
		}
		if err := os.CopyFS(filepath.Join(scratch, path.Base(module)), os.DirFS(source)); err != nil {
			return err
		}
		if _, err := goIn(ctx, scratch, "mod", "edit", "-replace", module+"=./"+path.Base(module)); err != nil {
			return err
		}
	}
	for _, edit := range loopbackEdits {
		file := filepath.Join(scratch, path.Base(edit.module), edit.file)
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if !bytes.Contains(text, []byte(edit.from)) {
			return fmt.Errorf("%s no longer holds the listen address %s", file, edit.from)
		}
		if err := os.WriteFile(file, bytes.ReplaceAll(text, []byte(edit.from), []byte(edit.to)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (t Tools) collectManifests(ctx context.Context, scratch string) error {
	kueue, err := goIn(ctx, scratch, "list", "-m", "-f", "{{.Dir}}", kueueModule)
	if err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, t.Path("kubectl"), "kustomize", filepath.Join(kueue, "config/default"), "-o", t.Path("kueue.yaml"))); err != nil {
		return err
	}
	if err := os.RemoveAll(t.Path("tekton")); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, path.Base(tektonModule), "config"), t.Path("tekton"))
}

func goIn(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cmp.Or(os.Getenv("CGO_ENABLED"), "0"), "GOWORK=off")
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
