package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var archSpellings = map[string][]string{
	"amd64":    {"x86_64", "x86-64", "x64"},
	"arm64":    {"aarch64", "arm64v8", "armv8"},
	"arm":      {"armv6", "armv6l", "armv7", "armv7l", "armhf", "arm32v6", "arm32v7"},
	"386":      {"i386", "i686", "x86"},
	"ppc64le":  {"ppc64el", "powerpc64le"},
	"loong64":  {"loongarch64"},
	"mips64le": {"mips64el"},
	"ppc64":    nil,
	"s390x":    nil,
	"riscv64":  nil,
}

var archBySpelling = func() map[string]string {
	index := map[string]string{}
	for arch, spellings := range archSpellings {
		for _, spelling := range append(spellings, arch) {
			index[spelling] = arch
		}
	}
	return index
}()

// ParseArch returns Go's name for an architecture or a platform such as
// linux/arm64/v8, or "" if the text names none.
func ParseArch(text string) string {
	for part := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(text)), "/") {
		if arch := archBySpelling[strings.TrimPrefix(strings.TrimPrefix(part, "linux-"), "linux_")]; arch != "" {
			return arch
		}
	}
	return ""
}

var archLabels = []string{corev1.LabelArchStable, "beta.kubernetes.io/arch"}

// requiredArch returns the one value of the architecture label that the needs allow, if there is one.
func (n Needs) requiredArch() string {
	for _, label := range archLabels {
		if value := n.Selector[label]; value != "" {
			return value
		}
	}
	var arch string
	for _, term := range n.Terms {
		i := slices.IndexFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			return slices.Contains(archLabels, e.Key) && e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1
		})
		if i < 0 || (arch != "" && arch != term.MatchExpressions[i].Values[0]) {
			return ""
		}
		arch = term.MatchExpressions[i].Values[0]
	}
	return arch
}
