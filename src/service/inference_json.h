// An inference as JSON: {"functions": [{"name", "values", "constraints", "constraint_sources", "symbols"}]}.
#pragma once

#include "infer/infer.h"
#include "service/json_forms.h"

// The caller frees the text, or releases the reference.
TnText tn_inference_json_text(TnInference *inference);
json_t *tn_json_of_inference(TnInference *inference);
