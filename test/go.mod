module github.com/sandq-dev/sandq/test

go 1.26.0
