package controller

import (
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
		j.announce(kind, reason, note)
	}
}

func (j *job) announce(kind, reason, note string) {
	j.events.record(j.PipelineRun, kind, reason, plainText(note, maxNote))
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
