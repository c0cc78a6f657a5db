package config_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/config"
)

func TestParse(t *testing.T) {
	g := NewWithT(t)
	g.Expect(config.Parse(nil)).To(HaveField("Configuration", v1alpha1.DefaultConfiguration()))
	g.Expect(config.Parse([]byte("\ufeffqueueName: q\r\narchParams: []\r\ndefaultArch: aarch64\r\nonEviction: cancel\r\nsizing: declared\r\n"))).To(HaveField("Configuration",
		v1alpha1.Configuration{QueueName: "q", ArchParams: []string{}, DefaultArch: "arm64", OnEviction: "cancel", Sizing: "declared"}))
	for text, says := range map[string]string{
		"queuename: q":                 `unknown field "queuename"`,
		"queueName: Q_":                "queueName: Invalid value",
		"sizing: guess":                `sizing: Unsupported value: "guess"`,
		"onEviction: kill":             "onEviction: Unsupported value",
		"defaultArch: z80":             "defaultArch: Invalid value",
		"archParams: arch":             "archParams",
		"sizing: derived\nsizing: any": `"sizing" already set`,
	} {
		_, err := config.Parse([]byte(text))
		g.Expect(err).To(MatchError(ContainSubstring(says)))
	}
}
