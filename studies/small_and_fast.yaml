# A study file: the flags of `nasx search` as YAML. Paths are relative to this file.
#   nasx search --config studies/small_and_fast.yaml --data PATH
study: small_and_fast
space: yoga_scaling
time: 1h
max-params: 1
