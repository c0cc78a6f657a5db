version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - ginkgolinter
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    staticcheck:
      dot-import-whitelist: &dsl
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/tekqueue/tekqueue/test/builder
        - github.com/tekqueue/tekqueue/test/harness
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: *dsl
  exclusions:
    presets: [std-error-handling]
    rules:
      # People still submit and keep v1beta1 objects.
      - linters: [staticcheck]
        text: "SA1019: tektonv1beta1"
formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, localmodule]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
