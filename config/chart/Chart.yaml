apiVersion: v2
name: tekqueue
description: Queues Tekton PipelineRuns with Kueue
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
