package resolve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/plan"
)

// MaxFileSize is the most that is read from one file.
const MaxFileSize = 64 << 20

var (
	placeholder      = regexp.MustCompile(`\{\{[^{}\n]*\}\}`)
	notInPlaceholder = regexp.MustCompile(`[^\w.-]+`)
)

// ReadText reads a file as people save it, with or without a byte order mark.
func ReadText(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, MaxFileSize>>20)
	}
	return text, nil
}

// ReadFiles reads files, the YAML and JSON files under folders, and "-" for stdin.
func ReadFiles(ctx context.Context, paths []string, stdin io.Reader) (*Objects, error) {
	objects, seen := &Objects{}, map[string]bool{}
	for _, root := range paths {
		if root == "-" {
			if err := objects.readTemplate(ctx, "stdin", stdin); err != nil {
				return nil, err
			}
			continue
		}
		files, err := filesUnder(root)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			if absolute, _ := filepath.Abs(name); !seen[absolute] {
				seen[absolute] = true
				if err := objects.readFile(ctx, name); err != nil {
					return nil, err
				}
			}
		}
	}
	return objects, nil
}

func filesUnder(root string) ([]string, error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
			files = append(files, filepath.Join(root, name))
		}
		return nil
	})
	return files, err
}

func (o *Objects) readFile(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return o.readTemplate(ctx, name, file)
}

// readTemplate turns each Pipelines-as-Code {{ name }}, which is not YAML, into
// $(name), which a plan takes for a value that is not known yet.
func (o *Objects) readTemplate(ctx context.Context, name string, r io.Reader) error {
	text, err := ReadText(name, r)
	if err != nil {
		return err
	}
	return o.Read(ctx, name, placeholder.ReplaceAllFunc(text, func(match []byte) []byte {
		return fmt.Appendf(nil, "$(%s)", notInPlaceholder.ReplaceAll(match, nil))
	}))
}

// Files is a Source over what was read, for a run in one namespace.
type Files struct {
	*Objects
	Namespace string
	// Fallback, if set, is asked for what the files lack.
	Fallback Source
}

// Pipeline implements Source.
func (f Files) Pipeline(ctx context.Context, ref Ref) (*tektonv1.Pipeline, error) {
	if found := match(f.Pipelines, ref, f.Namespace); found != nil {
		return found, nil
	} else if f.Fallback == nil {
		return nil, ErrNoMatch
	}
	return f.Fallback.Pipeline(ctx, ref)
}

// Task implements Source.
func (f Files) Task(ctx context.Context, ref Ref) (*tektonv1.Task, error) {
	if found := match(f.Tasks, ref, f.Namespace); found != nil {
		return found, nil
	} else if f.Fallback == nil {
		return nil, ErrNoMatch
	}
	return f.Fallback.Task(ctx, ref)
}

// match prefers the wanted version and namespace. Among equals the last wins, as with kubectl apply.
func match[T any, P interface {
	*T
	metav1.Object
}](objects []T, ref Ref, namespace string) *T {
	param := func(name string) string {
		for _, p := range ref.Params {
			if p.Name == name {
				return p.Value.StringVal
			}
		}
		return ""
	}
	name := cmp.Or(param("name"), ref.Name)
	if location := cmp.Or(param("pathInRepo"), param("url"), ref.Name); ref.Resolver != "" && param("name") == "" {
		location, _, _ = strings.Cut(location, "?")
		name = strings.TrimSuffix(path.Base(location), path.Ext(location))
	}
	var best *T
	bestScore := 0
	for i := range objects {
		object, score := P(&objects[i]), 0
		if object.GetName() != name {
			continue
		}
		if version := param("version"); version != "" && strings.HasPrefix(object.GetLabels()["app.kubernetes.io/version"], version) {
			score += 2
		}
		if object.GetNamespace() == cmp.Or(param("namespace"), namespace) {
			score++
		}
		if score >= bestScore {
			best, bestScore = &objects[i], score
		}
	}
	return best
}

// QueueFor finds the queue for a run among the files. A lone ClusterQueue serves
// any run that no LocalQueue leads elsewhere. With none, the result is nil.
func (o *Objects) QueueFor(namespace, localQueue string) (*plan.Queue, error) {
	name := ""
	if len(o.ClusterQueues) == 1 {
		name = o.ClusterQueues[0].Name
	}
	locals := inNamespace(o.LocalQueues, namespace)
	if i := slices.IndexFunc(locals, func(q kueue.LocalQueue) bool { return q.Name == localQueue }); i >= 0 {
		name = string(locals[i].Spec.ClusterQueue)
	}
	queue := o.Queue(name)
	if queue == nil && len(o.ClusterQueues) > 0 {
		return nil, fmt.Errorf("the files do not say which ClusterQueue is behind LocalQueue %q: add that LocalQueue and its ClusterQueue", localQueue)
	}
	return queue, nil
}
