version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    strategy: all
    out: .
    opt:
      - paths=source_relative
      - grpc_api_configuration=http.yaml
  - local: protoc-gen-openapiv2
    strategy: all
    out: ../gateway/http
    types: [sandq.v1.SandqService]
    opt:
      - grpc_api_configuration=http.yaml
      - allow_merge=true
      - merge_file_name=openapi
      - json_names_for_fields=false
      - openapi_naming_strategy=simple
      - simple_operation_ids=true
