# Keeps flaky tests out of a repository. Add it to .gitlab-ci.yml; the job's image needs git and harnessctl.
flaky-tests:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - pnpm install --frozen-lockfile
    - harnessctl hunt --changed "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --min-margin 200ms --annotate --markdown flaky.md -- pnpm test
  artifacts:
    when: always
    expose_as: flaky tests
    paths: [flaky.md]
    reports:
      codequality: gl-code-quality-report.json
