package status

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// Kueue gives its reasons only as text. What these do not match is passed on as it is.
var (
	noLocalQueue = regexp.MustCompile(`^LocalQueue (\S+) doesn't exist`)
	podSetFailed = regexp.MustCompile(`couldn't assign flavors to pod set ([^:]+): ([^;]*)`)
	shortOfQuota = regexp.MustCompile(`insufficient unused quota for (\S+) in flavor (\S+), (\S+) more needed`)
	beyondQuota  = regexp.MustCompile(`insufficient quota for (\S+) in flavor ([^,]+),.* maximum capacity \((\S+)\)`)
	unsuited     = regexp.MustCompile(`doesn't match node affinity|untolerated taint`)
)

// A Wait is why a Workload has not been admitted.
type Wait struct {
	Text string
	// Cause is empty when Kueue has given no reason.
	Cause string
}

// InQueue puts Kueue's reason in the words of someone who submitted a build.
func InQueue(wl *kueue.Workload) Wait {
	if wl == nil {
		return Wait{}
	}
	if !ptr.Deref(wl.Spec.Active, true) {
		return Wait{"Its Workload " + wl.Name + " is deactivated", "deactivated"}
	}
	quota := meta.FindStatusCondition(wl.Status.Conditions, kueue.WorkloadQuotaReserved)
	if quota == nil || strings.HasPrefix(quota.Message, "Preempted") {
		return Wait{Text: "It is waiting its turn"}
	}
	if quota.Status == metav1.ConditionFalse {
		return reword(quota.Message)
	}
	for _, check := range wl.Status.AdmissionChecks {
		if check.State != kueue.CheckStateReady {
			return Wait{strings.TrimSuffix(fmt.Sprintf("It has quota, and waits for admission check %s: %s", check.Name, check.Message), ": "), "check " + string(check.Name)}
		}
	}
	return Wait{Text: "It has been admitted, and is about to start"}
}

func reword(message string) Wait {
	if match := noLocalQueue.FindStringSubmatch(message); match != nil {
		return Wait{fmt.Sprintf("There is no LocalQueue %q in its namespace", match[1]), "no queue"}
	}
	failed := podSetFailed.FindStringSubmatch(message)
	if failed == nil {
		return Wait{"Kueue says: " + message, strings.Map(dropDigits, message)}
	}
	podSet, why := failed[1], failed[2]
	var shortfalls []string
	for _, match := range shortOfQuota.FindAllStringSubmatch(why, -1) {
		shortfalls = append(shortfalls, fmt.Sprintf("%s more %s needed on flavor %s", match[3], unitOf(match[1], match[3]), match[2]))
	}
	switch beyond := beyondQuota.FindStringSubmatch(why); {
	case shortfalls != nil:
		return Wait{strings.Join(shortfalls, "; "), "quota"}
	case beyond != nil:
		return Wait{fmt.Sprintf("PodSet %s needs more %s than flavor %s can ever give, which is %s", podSet, beyond[1], beyond[2], beyond[3]), "too large"}
	case unsuited.MatchString(why):
		return Wait{"There is no flavor for " + podSet + " in its queue", "no flavor"}
	}
	return Wait{fmt.Sprintf("PodSet %s cannot be admitted: %s", podSet, why), strings.Map(dropDigits, why)}
}

func unitOf(resource, amount string) string {
	switch {
	case resource != "cpu":
		return resource
	case amount == "1":
		return "CPU"
	}
	return "CPUs"
}

func dropDigits(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}
