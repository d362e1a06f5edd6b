version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - funlen
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - predeclared
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    funlen:
      lines: 70
      statements: -1
    gocognit:
      min-complexity: 30
  exclusions:
    rules:
      # A deferred Close or Remove has nothing left to tell; one that commits data is checked where it is called.
      - linters: [errcheck]
        source: ^\s*(defer|go) .*(Close|Remove|RemoveAll)\(
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/agentlog/agentlog]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
