version: v2
lint:
  use:
    - STANDARD
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_ENUM
  except:
    # Methods take and return the resource itself, as Google's AIPs have it.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    # People read enum values in JSON: "SUCCEEDED", not "STATE_SUCCEEDED".
    - ENUM_VALUE_PREFIX
