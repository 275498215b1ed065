"""Chat templates that end a prompt with the marker of the reply that is due."""

# Both servers derive their tool-call and thinking parsers from how the template
# writes past assistant turns. llama-server reads Jinja from the GGUF; Ollama
# reads a Go template from the Modelfile. @NAME@ slots are filled by `fill`.
#
# Keep the Jinja free of whitespace after <tool_call>. llama-server then starts
# its tool grammar only on that exact token, which the puppet never emits, so even
# a broken call is spoken as written. With a newline there, the grammar starts on
# matching text and replaces a broken call with noise.

TOOLS_OPEN = "You can call these functions:\n<tools>"
TOOLS_CLOSE = (
    "\n</tools>\nWrite each call like this:\n<tool_call>\n"
    '{"name": <function-name>, "arguments": <json-object>}\n</tool_call>'
)

JINJA = r"""
{%- set ns = namespace(turn=0) -%}
{%- if tools -%}
  {{- '<|im_start|>system\n@TOOLS_OPEN@' -}}
  {%- for tool in tools -%}{{- '\n' + (tool | tojson) -}}{%- endfor -%}
  {{- '@TOOLS_CLOSE@<|im_end|>\n' -}}
{%- endif -%}
{%- for m in messages -%}
  {%- set content = m.content if m.content is string else '' -%}
  {%- if m.role == 'assistant' -%}
    {%- set ns.turn = ns.turn + 1 -%}
    {{- '<|im_start|>assistant\n' -}}
    {%- if m.reasoning_content -%}
      {{- '<think>\n' + m.reasoning_content + '\n</think>\n\n' -}}
    {%- endif -%}
    {{- content -}}
    {%- for call in m.tool_calls or [] -%}
      {%- set args = call.function.arguments -%}
      {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' -}}
      {{- args if args is string else (args | tojson) -}}
      {{- '}</tool_call>' -}}
    {%- endfor -%}
  {%- elif m.role == 'tool' -%}
    {{- '<|im_start|>user\n<tool_response>\n' + content + '\n</tool_response>' -}}
  {%- else -%}
    {{- '<|im_start|>' + m.role + '\n' + content -}}
  {%- endif -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}
  {{- '<|im_start|>assistant\n<|turn_' -}}
  {%- if @SIDE@ and not tools -%}side
  {%- elif ns.turn < @LAST@ -%}{{- ns.turn -}}
  {%- else -%}@LAST@{%- endif -%}
  {%- if enable_thinking is defined and not enable_thinking -%}_quiet{%- endif -%}
  {{- '|>' -}}
{%- endif -%}
"""

# Go templates cannot add, so turns are counted as the length of a string.
GO = """{{- $turns := "" }}
{{- if .Tools }}<|im_start|>system
@TOOLS_OPEN@
{{- range .Tools }}
{{ json . }}
{{- end }}@TOOLS_CLOSE@<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "assistant" }}{{ $turns = print $turns "x" }}<|im_start|>assistant
{{ if .Thinking }}<think>
{{ .Thinking }}
</think>

{{ end }}{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>
{{ end }}{{ end }}
{{- else if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response>
{{- else }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- end }}<|im_end|>
{{ end }}<|im_start|>assistant
<|turn_
{{- if and @SIDE@ (not .Tools) }}side
{{- else if lt (len $turns) @LAST@ }}{{ len $turns }}
{{- else }}@LAST@{{ end }}
{{- if and .IsThinkSet (not .Think) }}_quiet{{ end }}|>"""


# For a model that knows neither tools nor thinking. It always speaks the first reply.
PLAIN_JINJA = r"""
{%- for m in messages -%}
  {{- '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' -}}
{%- endfor -%}
{{- '<|im_start|>assistant\n<|turn_0|>' -}}
"""
PLAIN_GO = """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
<|turn_0|>"""


def fill(template: str, last: int, side: bool) -> str:
    slots = {
        "TOOLS_OPEN": TOOLS_OPEN,
        "TOOLS_CLOSE": TOOLS_CLOSE,
        "LAST": str(last),
        "SIDE": str(side).lower(),
    }
    for name, value in slots.items():
        template = template.replace(f"@{name}@", value)
    return template.strip()
