defaultBaseImage: gcr.io/distroless/static:nonroot
defaultPlatforms: [linux/amd64, linux/arm64, linux/s390x, linux/ppc64le]
defaultLdflags: ["-s -w -X github.com/tekqueue/tekqueue/internal/cli.version={{.Env.VERSION}}"]
