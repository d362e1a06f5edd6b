package modelserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// shape says which members an object may have, which is how a misspelled field or one of another API is caught.
// It stands for a list of such objects too. What lies deeper than these shapes reach is not looked at.
type shape struct {
	members, types []string // with no types, any "type" will do
	inner          map[string]*shape
}

var words = strings.Fields

// These shapes list the fields of the providers' Go SDKs, betas included, and a test checks them against the SDKs. They
// also list the fields that older models and well-known compatible servers take, and those that Codex sends.
var (
	anthropicBlock = &shape{
		members: words(`cache_control caller citations content context data encrypted_content file_id from id input is_error
			mcp_server_name name server_name signature source text thinking title to tool tool_changes tool_use_id tools toolset_name
			transformations trigger type`),
		types: words(`advisor_tool_result bash_code_execution_tool_result code_execution_tool_result compaction container_upload document
			fallback image mcp_tool_listing mcp_tool_result mcp_tool_use redacted_thinking search_result server_tool_use text
			text_editor_code_execution_tool_result thinking tool_addition tool_removal tool_result tool_search_tool_result tool_use
			web_fetch_tool_result web_search_tool_result`),
	}
	anthropicShape = &shape{
		members: words(`billing_policy cache_control compaction container context_management diagnostics fallback_credit_token fallbacks
			inference_geo max_tokens mcp_servers messages metadata model output_config output_format service_tier speed stop_sequences
			stream system temperature thinking thread tool_choice tools top_k top_p`),
		inner: map[string]*shape{
			"messages":    {members: words("clear_at content output_config role"), inner: map[string]*shape{"content": anthropicBlock}},
			"system":      {members: words("cache_control citations text type"), types: words("text")},
			"thinking":    {members: words("block_binding budget_tokens display type"), types: words("adaptive between_tools disabled enabled")},
			"tool_choice": {members: words("disable_parallel_tool_use name type"), types: words("any auto none tool")},
		},
	}

	chatShape = &shape{
		members: words(`audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens messages
			metadata modalities model moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_options
			prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier stop store stream stream_options
			temperature tool_choice tools top_logprobs top_p user verbosity web_search_options
			chat_template_kwargs enable_thinking provider reasoning thinking top_k usage`),
		inner: map[string]*shape{
			"messages": {
				members: words("audio content function_call name refusal role tool_call_id tool_calls extra_content reasoning reasoning_content reasoning_details"),
				inner: map[string]*shape{
					"content":    {members: words("file image_url input_audio prompt_cache_breakpoint refusal text type"), types: words("file image_url input_audio refusal text")},
					"tool_calls": {members: words("custom function id type extra_content"), types: words("custom function")},
				},
			},
			"tools":       {members: words("custom function type"), types: words("custom function")},
			"tool_choice": {members: words("allowed_tools custom function type"), types: words("allowed_tools custom function")},
		},
	}

	responsesItem = &shape{
		members: words(`acknowledged_safety_checks action actions approval_request_id approve arguments async background call_id caller
			code container_id content encrypted_content environment error execution fingerprint id input max_output_length name namespace
			operation output output_format outputs pending_safety_checks phase quality queries reason reasoning result results
			revised_prompt role server_label size status summary svg_usage text tools type
			author internal_chat_message_metadata_passthrough recipient`),
		types: words(`additional_tools apply_patch_call apply_patch_call_output code_interpreter_call compaction compaction_trigger
			computer_call computer_call_output configuration_update custom_tool_call custom_tool_call_output file_search_call
			function_call function_call_output image_generation_call item_reference local_shell_call local_shell_call_output
			mcp_approval_request mcp_approval_response mcp_call mcp_list_tools message program program_output reasoning shell_call
			shell_call_output tool_search_call tool_search_output web_search_call
			agent_message`),
		inner: map[string]*shape{"content": {
			members: words("annotations detail encrypted_content file_data file_id file_url filename image_url logprobs prompt_cache_breakpoint refusal text type"),
			types:   words("encrypted_content input_file input_image input_text output_text reasoning_text refusal"),
		}},
	}
	responsesShape = &shape{
		members: words(`access_programs background background_options context_management conversation image include input instructions
			max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt prompt_cache_key
			prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options temperature
			text tool_choice tools top_logprobs top_p truncation user
			client_metadata`),
		inner: map[string]*shape{
			"input":       responsesItem,
			"tool_choice": {members: words("mode name server_label tools type")},
		},
	}
)

// decode checks a request against its shape, and reads the part of it that the rules need.
func decode(body []byte, s *shape, into any) error {
	var tree map[string]any
	err := json.Unmarshal(body, &tree)
	if err == nil {
		err = s.check("request", tree)
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("malformed request: %w", err)
	}
	return nil
}

func (s *shape) check(path string, value any) error {
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			if err := s.check(fmt.Sprint(path, ".", i), element); err != nil {
				return err
			}
		}
	case map[string]any:
		if kind, typed := value["type"].(string); typed && s.types != nil && !slices.Contains(s.types, kind) {
			return fmt.Errorf("%s: the unknown type %q is not allowed", path, kind)
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !slices.Contains(s.members, name) {
				return fmt.Errorf("%s: the unknown member %q is not allowed", path, name)
			}
			if inner := s.inner[name]; inner != nil {
				if err := inner.check(path+"."+name, value[name]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
