# Where each method of sandq.v1.SandqService answers over HTTP.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: sandq.v1.SandqService.RunExecution, post: "/v1/executions:run", body: "*"}
    - {selector: sandq.v1.SandqService.SubmitExecution, post: /v1/executions, body: "*"}
    - {selector: sandq.v1.SandqService.GetExecution, get: "/v1/executions/{id}"}
    - {selector: sandq.v1.SandqService.WaitExecution, get: "/v1/executions/{id}:wait"}
    - {selector: sandq.v1.SandqService.ListExecutions, get: /v1/executions}
    - {selector: sandq.v1.SandqService.CancelExecution, post: "/v1/executions/{id}:cancel", body: "*"}
    - {selector: sandq.v1.SandqService.StreamOutput, get: "/v1/executions/{id}/output"}
    - {selector: sandq.v1.SandqService.CreateBatch, post: /v1/batches, body: "*"}
    - {selector: sandq.v1.SandqService.AddBatchJobs, post: "/v1/batches:addJobs", body: "*"}
    - {selector: sandq.v1.SandqService.GetBatch, get: "/v1/batches/{id}"}
    - {selector: sandq.v1.SandqService.StreamBatchResults, get: "/v1/batches/{id}/results"}
    - {selector: sandq.v1.SandqService.CancelBatch, post: "/v1/batches/{id}:cancel", body: "*"}
    - {selector: sandq.v1.SandqService.GetVolume, get: "/v1/volumes/{name}"}
    - {selector: sandq.v1.SandqService.ListVolumes, get: "/v1/volumes"}
    - {selector: sandq.v1.SandqService.DeleteVolume, delete: "/v1/volumes/{name}"}
    - {selector: sandq.v1.SandqService.ListAuditEntries, get: /v1/audit/entries}
    - {selector: sandq.v1.SandqService.GetAuditStory, get: "/v1/audit/executions/{id}"}
    - {selector: sandq.v1.SandqService.GetAuditReport, get: "/v1/audit/report"}
    - {selector: sandq.v1.SandqService.ExportAuditEntries, get: "/v1/audit/entries:export"}
    - {selector: sandq.v1.SandqService.GetAuditKeys, get: "/v1/audit/keys"}
    - {selector: sandq.v1.SandqService.GetAuditSeal, get: "/v1/audit/seal"}
    - {selector: sandq.v1.SandqService.CheckAuditLog, post: "/v1/audit:check", body: "*"}
    - {selector: sandq.v1.SandqService.DeleteFile, delete: "/v1/files/{id}"}
    - {selector: sandq.v1.SandqService.GetRetention, get: "/v1/retention"}
    - {selector: sandq.v1.SandqService.UpdateRetention, patch: "/v1/retention", body: "*"}
    - {selector: sandq.v1.SandqService.CreateHold, post: "/v1/holds", body: "*"}
    - {selector: sandq.v1.SandqService.ListHolds, get: "/v1/holds"}
    - {selector: sandq.v1.SandqService.ReleaseHold, post: "/v1/holds/{id}:release", body: "*"}
    - {selector: sandq.v1.SandqService.EraseContent, post: "/v1/executions:erase", body: "*"}
    - {selector: sandq.v1.SandqService.GetCaller, get: /v1/caller}
    - {selector: sandq.v1.SandqService.CreateTenant, post: /v1/tenants, body: "*"}
    - {selector: sandq.v1.SandqService.UpdateTenant, patch: "/v1/tenants/{name}", body: "*"}
    - {selector: sandq.v1.SandqService.ListTenants, get: /v1/tenants}
    - {selector: sandq.v1.SandqService.CreatePrincipal, post: /v1/principals, body: "*"}
    - {selector: sandq.v1.SandqService.UpdatePrincipal, patch: "/v1/principals/{name}", body: "*"}
    - {selector: sandq.v1.SandqService.ListPrincipals, get: /v1/principals}
    - {selector: sandq.v1.SandqService.CreateKey, post: /v1/keys, body: "*"}
    - {selector: sandq.v1.SandqService.ListKeys, get: /v1/keys}
    - {selector: sandq.v1.SandqService.RevokeKey, post: "/v1/keys/{id}:revoke", body: "*"}
    - {selector: sandq.v1.SandqService.ListRuntimes, get: /v1/runtimes}
    - {selector: sandq.v1.SandqService.ListWorkers, get: /v1/workers}
    - {selector: sandq.v1.SandqService.DrainWorker, post: "/v1/workers:drain", body: "*"}
