package controller

import (
	"fmt"
	"hash/crc32"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// maxNote is the API server's limit on an event's text.
const maxNote = 1024

// say gives an event once. About, if set, stands for every wording of the same news.
func (j *job) say(kind, reason, about, note string) {
	if about == "" {
		about = note
	}
	if key := reason + about; !j.ledger.said[key] {
		j.ledger.said[key] = true
		j.announce(kind, reason, about, note)
	}
}

func (j *job) announce(kind, reason, about, note string) {
	// Events with the same action are folded into one, and lose their text.
	action := fmt.Sprintf("%s-%08x", reason, crc32.ChecksumIEEE([]byte(about+note)))
	j.events.Eventf(j.PipelineRun, nil, kind, reason, action, "%s", plainText(note, maxNote))
}

// complain shows on the run why it is getting nowhere, and returns the error for a retry.
func (j *job) complain(err error) error {
	j.say(corev1.EventTypeWarning, v1alpha1.ReasonPlanFailed, "", "The run cannot be queued yet: "+err.Error())
	return err
}

// plainText makes one line of at most limit bytes, which is safe to print.
func plainText(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit-3], "") + "..."
	}
	return text
}
