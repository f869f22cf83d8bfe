package main

import (
	"context"
	"log/slog"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
)

// logged is a function that logs each of its calls.
type logged struct {
	fnv1.FunctionRunnerServiceServer

	log *slog.Logger
}

func (l logged) RunFunction(ctx context.Context, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	start := time.Now()
	rsp, err := l.FunctionRunnerServiceServer.RunFunction(ctx, req)
	xr := req.GetObserved().GetComposite().GetResource().GetFields()
	metadata := xr["metadata"].GetStructValue().GetFields()
	reasons := map[string]string{}
	for _, c := range rsp.GetConditions() {
		reasons[c.GetType()] = c.GetReason()
	}
	results := make([]string, len(rsp.GetResults()))
	for i, r := range rsp.GetResults() {
		results[i] = r.GetMessage()
	}
	l.log.InfoContext(ctx, "Ran", "kind", xr["kind"].GetStringValue(),
		"namespace", metadata["namespace"].GetStringValue(), "name", metadata["name"].GetStringValue(),
		"reasons", reasons, "results", results, "composed", len(rsp.GetDesired().GetResources()), "took", time.Since(start).String(), "error", err)
	return rsp, err
}
