package stock

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("References", func() {
	requests := func(w *World) []resolutionv1beta1.ResolutionRequest {
		var list resolutionv1beta1.ResolutionRequestList
		Expect(Client.List(context.Background(), &list, client.InNamespace(w.Namespace))).To(Succeed())
		return list.Items
	}
	// serve answers with a task that requests 3 CPUs, once before lets it.
	serve := func(before func(http.ResponseWriter, *http.Request) bool) string {
		task := Must(yaml.Marshal(Task("", "cpu=3").Extract("served")))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if before(w, r) {
				_, _ = w.Write(task)
			}
		}))
		DeferCleanup(server.Close)
		DeferCleanup(server.CloseClientConnections)
		return "url=" + server.URL + "/served.yaml"
	}

	It("sizes a Pipeline and its Task from the cluster resolver, with requests that Tekton reuses", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		run := Run("remote", Remote("a", "cluster", "kind=task name=$(params.task) namespace=$(context.pipelineRun.namespace)")).Param("task", "heavy")
		w.Create(Task("", "cpu=5").Extract("heavy"), run.Extract("library"))
		run.Spec.PipelineRef = &tektonv1.PipelineRef{ResolverRef: Resolver("cluster", "kind=pipeline name=library namespace="+w.Namespace)}
		w.Submit(run)
		w.AwaitSuccess("remote")
		Expect(w.Asked("remote")).To(Equal([]string{"amd64: cpu=5"}))
		Expect(requests(w)).To(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(v1alpha1.ManagedLabel)))))
	})

	It("waits unsized for a slow resolver without holding up another run", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		answer := make(chan struct{})
		url := serve(func(_ http.ResponseWriter, r *http.Request) bool {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
			return true
		})
		w.Submit(Run("slow", Remote("a", "http", url)), Run("quick", Task("a", "cpu=1")))
		w.AwaitEvent("slow", v1alpha1.ReasonResolving, `task "a"`, "http resolver")
		w.AwaitSuccess("quick")
		Expect(w.Run("slow").IsPending()).To(BeTrue())
		Expect(w.Workloads()).To(HaveLen(1))

		close(answer)
		w.AwaitSuccess("slow")
		Expect(w.Asked("slow")).To(Equal([]string{"amd64: cpu=3"}))
	})

	It("asks again after a transient fault", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		var healthy atomic.Bool
		url := serve(func(http.ResponseWriter, *http.Request) bool {
			if !healthy.Load() {
				panic(http.ErrAbortHandler)
			}
			return true
		})
		w.Submit(Run("patient", Remote("a", "http", url)))
		w.AwaitEvent("patient", v1alpha1.ReasonResolving, "will be asked again")
		healthy.Store(true)
		w.AwaitSuccess("patient")
	})

	It("fails with Tekton's reason for what cannot be resolved", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		url := serve(func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return false })
		noPipeline, noRemotePipeline := Run("no-pipeline"), Run("no-remote-pipeline")
		noPipeline.Extract("absent")
		noRemotePipeline.Extract("").Name = ""
		noRemotePipeline.Spec.PipelineRef.ResolverRef = Resolver("cluster", "kind=pipeline name=absent namespace="+w.Namespace)
		w.Submit(Run("no-task", Remote("a", "http", url)), noPipeline, noRemotePipeline)
		Expect(w.Outcome("no-task")).To(Equal("CouldntGetTask"))
		Expect(w.Outcome("no-pipeline")).To(Equal("CouldntGetPipeline"))
		Expect(w.Outcome("no-remote-pipeline")).To(Equal("CouldntGetPipeline"))
		Expect(w.Pods()).To(BeEmpty())
		Expect(w.Workloads()).To(BeEmpty())
	})

	It("lets tekqueue plan use the cluster's queue and resolvers, and leave nothing behind", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		url := serve(func(http.ResponseWriter, *http.Request) bool { return true })
		run := Run("dry", Remote("a", "http", url), Task("b", "cpu=1").Over("arch", "arm64"))
		Expect(string(w.Tekqueue(Must(yaml.Marshal(run.PipelineRun)), "plan", "-f", "-"))).To(And(
			MatchRegexp(`amd64 +cpu=3 +a \(3\)`), ContainSubstring("Never admitted: no flavor suits PodSet arm64")))
		Expect(requests(w)).To(BeEmpty())

		w.Submit(Run("real", Task("a", "cpu=2")))
		Expect(string(w.Tekqueue(nil, "plan", "real"))).To(And(MatchRegexp(`amd64 +cpu=2 +a \(2\)`), ContainSubstring("can admit this run")))
	})
})
