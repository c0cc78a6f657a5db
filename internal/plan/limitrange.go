package plan

import (
	corev1 "k8s.io/api/core/v1"
)

// limitRanges sums up a namespace's LimitRanges.
type limitRanges struct {
	// Where several set a default, the API server takes any one, so the largest
	// is assumed. Tekton takes the smallest.
	defaultRequest, leastDefaultRequest corev1.ResourceList
	containerMin                        corev1.ResourceList
	// min and max hold for a pod of one container, which is what a share is.
	min, max corev1.ResourceList
}

func summarize(ranges []corev1.LimitRange) limitRanges {
	var s limitRanges
	const larger, smaller = 1, -1
	keep := func(kept *corev1.ResourceList, list corev1.ResourceList, which int) {
		for name, quantity := range list {
			if old, found := (*kept)[name]; !found || quantity.Cmp(old) == which {
				*kept = overlay(*kept, corev1.ResourceList{name: quantity})
			}
		}
	}
	for _, r := range ranges {
		for _, item := range r.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				// The API server fills a stored LimitRange in like this; one from a file needs it too.
				request := overlay(item.Min, item.Max, item.Default, item.DefaultRequest)
				keep(&s.defaultRequest, request, larger)
				keep(&s.leastDefaultRequest, request, smaller)
				keep(&s.containerMin, item.Min, larger)
			}
			if item.Type == corev1.LimitTypeContainer || item.Type == corev1.LimitTypePod {
				keep(&s.min, item.Min, larger)
				keep(&s.max, item.Max, smaller)
			}
		}
	}
	return s
}

// stepRequests is what Tekton gives a step that requests nothing: the default,
// divided among the steps, and no less than the minimum.
func (s limitRanges) stepRequests(steps int) corev1.ResourceList {
	if len(s.leastDefaultRequest) == 0 || steps == 0 {
		return nil
	}
	requests := divide(s.leastDefaultRequest, steps)
	for name, quantity := range requests {
		if least := s.containerMin[name]; least.Cmp(quantity) > 0 {
			requests[name] = least
		}
		if result := requests[name]; result.IsZero() || !isStandard(name) {
			delete(requests, name)
		}
	}
	return requests
}
