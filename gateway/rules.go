package gateway

import (
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type roles = []sandqv1.Role

// A rule says who may call a method.
type rule struct {
	// own may call it on their principal's things, and all on any of the tenant's.
	own, all roles
	// operator limits those roles to the first tenant.
	operator bool
	// anyKey needs a key but no role, and keyless not even that.
	anyKey, keyless bool
	// unmetered calls are not held to the request rate by the guard.
	unmetered bool
}

var (
	submitters = rule{own: roles{sandqv1.Role_SUBMITTER}}
	readers    = rule{own: submitters.own, all: roles{sandqv1.Role_APPROVER, sandqv1.Role_AUDITOR, sandqv1.Role_ADMIN}}
	cancellers = rule{own: submitters.own, all: admins.all}
	approvers  = rule{all: roles{sandqv1.Role_APPROVER}}
	auditors   = rule{all: roles{sandqv1.Role_AUDITOR}}
	admins     = rule{all: roles{sandqv1.Role_ADMIN}}
	overseers  = rule{all: roles{sandqv1.Role_AUDITOR, sandqv1.Role_ADMIN}}
	// A flood in the operator's own tenant must not keep its admins from putting that right.
	operators = rule{all: admins.all, operator: true, unmetered: true}
)

// rules has a row for every method. One without a row is refused to everybody.
var rules = map[string]rule{
	sandqv1.SandqService_RunExecution_FullMethodName:    submitters,
	sandqv1.SandqService_SubmitExecution_FullMethodName: submitters,
	sandqv1.SandqService_GetExecution_FullMethodName:    readers,
	sandqv1.SandqService_WaitExecution_FullMethodName:   readers,
	sandqv1.SandqService_ListExecutions_FullMethodName:  readers,
	sandqv1.SandqService_CancelExecution_FullMethodName: cancellers,
	sandqv1.SandqService_StreamOutput_FullMethodName:    readers,
	sandqv1.SandqService_RenderExecution_FullMethodName: readers,
	sandqv1.SandqService_GetJob_FullMethodName:          readers,
	sandqv1.SandqService_GetActivity_FullMethodName:     {all: readers.all},

	sandqv1.SandqService_CreateSession_FullMethodName: submitters,
	sandqv1.SandqService_GetSession_FullMethodName:    readers,
	sandqv1.SandqService_ListSessions_FullMethodName:  readers,
	sandqv1.SandqService_CloseSession_FullMethodName:  cancellers,

	sandqv1.SandqService_GetPolicy_FullMethodName:        readers,
	sandqv1.SandqService_SetPolicy_FullMethodName:        admins,
	sandqv1.SandqService_CheckJob_FullMethodName:         readers,
	sandqv1.SandqService_ApproveExecution_FullMethodName: approvers,
	sandqv1.SandqService_DenyExecution_FullMethodName:    approvers,

	sandqv1.SandqService_SetSecret_FullMethodName:    admins,
	sandqv1.SandqService_ListSecrets_FullMethodName:  readers,
	sandqv1.SandqService_DeleteSecret_FullMethodName: admins,

	sandqv1.SandqService_ListBatches_FullMethodName:        readers,
	sandqv1.SandqService_CreateBatch_FullMethodName:        submitters,
	sandqv1.SandqService_AddBatchJobs_FullMethodName:       submitters,
	sandqv1.SandqService_GetBatch_FullMethodName:           readers,
	sandqv1.SandqService_StreamBatchResults_FullMethodName: readers,
	sandqv1.SandqService_CancelBatch_FullMethodName:        cancellers,

	sandqv1.SandqService_UploadFile_FullMethodName:       submitters,
	sandqv1.SandqService_DownloadFile_FullMethodName:     readers,
	sandqv1.SandqService_DeleteFile_FullMethodName:       cancellers,
	sandqv1.SandqService_DownloadSnapshot_FullMethodName: readers,

	sandqv1.SandqService_GetVolume_FullMethodName:    readers,
	sandqv1.SandqService_ListVolumes_FullMethodName:  readers,
	sandqv1.SandqService_DeleteVolume_FullMethodName: cancellers,

	sandqv1.SandqService_ListAuditEntries_FullMethodName:   auditors,
	sandqv1.SandqService_GetAuditStory_FullMethodName:      auditors,
	sandqv1.SandqService_GetAuditReport_FullMethodName:     auditors,
	sandqv1.SandqService_ExportAuditEntries_FullMethodName: auditors,

	sandqv1.SandqService_GetAuditKeys_FullMethodName:      {anyKey: true},
	sandqv1.SandqService_GetAuditSeal_FullMethodName:      auditors,
	sandqv1.SandqService_ExportAuditBundle_FullMethodName: auditors,
	sandqv1.SandqService_GetAuditReceipt_FullMethodName:   readers,
	sandqv1.SandqService_CheckAuditLog_FullMethodName:     auditors,

	sandqv1.SandqService_GetRetention_FullMethodName:    overseers,
	sandqv1.SandqService_UpdateRetention_FullMethodName: admins,
	sandqv1.SandqService_CreateHold_FullMethodName:      admins,
	sandqv1.SandqService_ListHolds_FullMethodName:       overseers,
	sandqv1.SandqService_ReleaseHold_FullMethodName:     admins,
	sandqv1.SandqService_EraseContent_FullMethodName:    admins,

	sandqv1.SandqService_GetCaller_FullMethodName:       {anyKey: true, unmetered: true}, // It meters itself.
	sandqv1.SandqService_CreateTenant_FullMethodName:    operators,
	sandqv1.SandqService_UpdateTenant_FullMethodName:    operators,
	sandqv1.SandqService_ListTenants_FullMethodName:     operators,
	sandqv1.SandqService_CreatePrincipal_FullMethodName: admins,
	sandqv1.SandqService_UpdatePrincipal_FullMethodName: admins,
	sandqv1.SandqService_ListPrincipals_FullMethodName:  admins,
	sandqv1.SandqService_CreateKey_FullMethodName:       admins,
	sandqv1.SandqService_ListKeys_FullMethodName:        admins,
	sandqv1.SandqService_RevokeKey_FullMethodName:       admins,

	sandqv1.SandqService_ListRuntimes_FullMethodName: {anyKey: true},
	sandqv1.SandqService_ListWorkers_FullMethodName:  operators,
	sandqv1.SandqService_DrainWorker_FullMethodName:  operators,

	reflectionv1.ServerReflection_ServerReflectionInfo_FullMethodName:      {anyKey: true},
	reflectionv1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: {anyKey: true},

	healthv1.Health_Check_FullMethodName: {keyless: true},
	healthv1.Health_List_FullMethodName:  {keyless: true},
	healthv1.Health_Watch_FullMethodName: {keyless: true},

	// These take an attempt's token instead of a key, and check it themselves.
	fleetv1.BlobService_ReadBlob_FullMethodName:          {keyless: true},
	fleetv1.BlobService_WriteBlob_FullMethodName:         {keyless: true},
	fleetv1.BlobService_AppendOutput_FullMethodName:      {keyless: true},
	fleetv1.BlobService_RestoreFolders_FullMethodName:    {keyless: true},
	fleetv1.BlobService_ReadSecrets_FullMethodName:       {keyless: true},
	fleetv1.BlobService_RecordConnections_FullMethodName: {keyless: true},
	fleetv1.BlobService_SaveFolders_FullMethodName:       {keyless: true},
}
