# Part of run: installs llama.cpp, Ollama and a small model into the cache, and sets model_servers to the variables that name them.
# The array stays empty if this machine cannot run them.
# shellcheck shell=bash

llama_cpp_version=9222
ollama_version=0.24.0
model_name=HuggingFaceTB/SmolLM2-135M-Instruct
model_revision=12fd25f77366fa6b3b4b768ec3050bf629380bac
model_checksums='8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a  config.json
87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013  generation_config.json
5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c  model.safetensors
2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52  special_tokens_map.json
9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c  tokenizer.json
4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df  tokenizer_config.json'

llama_cpp=$cache/llama.cpp-$llama_cpp_version
ollama=$cache/ollama-$ollama_version
model=$cache/smollm2-135m-${model_revision:0:8}-q8_0.gguf

# Ollama's server converts the weights. Like the tests, it gets an empty environment, a home of its own and only loopback.
convert_model() {
  local work file
  work=$(mktemp -d "$cache/model.XXXX")
  at_exit+=("rm -rf ${work@Q}")
  mkdir "$work/weights"
  while read -r _ file; do
    step curl -fsSL --retry 3 -o "$work/weights/$file" "${HF_ENDPOINT:-https://huggingface.co}/$model_name/resolve/$model_revision/$file"
  done <<<"$model_checksums"
  (cd "$work/weights" && sha256sum --check --quiet <<<"$model_checksums")
  echo "FROM ./weights" >"$work/Modelfile"

  echo "== convert $model_name"
  if ! env -i -C "$work" HOME="$work" PATH="$ollama/bin:$llama_cpp/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
    unshare --map-root-user --net bash -eu >"$work/journal" 2>&1 <<'END'; then
ip link set lo up
ollama serve </dev/null &
trap "kill $!; wait" EXIT
for _ in {1..60}; do ollama list </dev/null && break || sleep 1; done
ollama create converted </dev/null
converted=$(ollama show converted --modelfile </dev/null | sed -n 's/^FROM //p')
# Ollama does not recognise how this model splits text. With its default, the model writes JSON badly.
llama-quantize --override-kv tokenizer.ggml.pre=str:smollm "$converted" model.gguf q8_0 </dev/null
END
    cat "$work/journal" >&2
    exit 1
  fi
  mv "$work/model.gguf" "$model"
}

install_from_conda_forge() { step micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2"; }

model_servers=()
if [[ ! -x $llama_cpp/bin/llama-server || ! -x $ollama/bin/ollama ]] && ! command -v micromamba >/dev/null; then
  echo "There is no micromamba to install llama.cpp and Ollama with: the tests against them are skipped." >&2
elif ! unshare --map-root-user --net true; then
  echo "This user cannot make a network namespace to keep llama.cpp and Ollama in: the tests against them are skipped." >&2
else
  [[ -x $llama_cpp/bin/llama-server ]] || install_from_conda_forge "$llama_cpp" "llama.cpp=$llama_cpp_version=cpu*"
  [[ -x $ollama/bin/ollama ]] || install_from_conda_forge "$ollama" "ollama=$ollama_version=cpu*"
  if [[ ! -f $model ]]; then
    PATH=$PATH:/usr/sbin:/sbin command -v ip >/dev/null || install_from_debian iproute2
    command -v curl >/dev/null || install_from_debian curl ca-certificates
    convert_model
  fi
  # shellcheck disable=SC2034 # run uses it
  model_servers=(
    "AGENTLOG_TEST_LLAMA_CPP=$llama_cpp/bin/llama-server" "AGENTLOG_TEST_OLLAMA=$ollama/bin/ollama" "AGENTLOG_TEST_GGUF=$model"
  )
fi
