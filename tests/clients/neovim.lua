-- Edits the open buffer as a user would, with Neovim's own client attached to `tenon lsp`.

local function line(number) return vim.api.nvim_buf_get_lines(0, number - 1, number, true)[1] end

local function wait_for(what, condition) assert(vim.wait(30000, condition, 10), "never saw " .. what) end

-- Neovim counts columns in bytes, so each comparison with them tests the UTF-16 positions.
local function column_of(number, text) return line(number):find(text, 1, true) - 1 end

local function ask(method, params)
  local _, reply = next(vim.lsp.buf_request_sync(0, method, params, 30000))
  return assert(reply.result, method .. " has no result")
end

local function at(number, text)
  vim.api.nvim_win_set_cursor(0, { number, column_of(number, text) })
  return vim.lsp.util.make_position_params(0, "utf-16")
end

local function attach()
  local config = { name = "tenon", cmd = { os.getenv("TENON"), "lsp" } }
  local id = vim.lsp.start and vim.lsp.start(config) or vim.lsp.start_client(config)
  vim.lsp.buf_attach_client(0, id)
  wait_for("the server start", function() return (vim.lsp.get_client_by_id(id) or {}).initialized end)
end

local function check_diagnostics()
  local column = column_of(2, "%x :")
  vim.api.nvim_buf_set_text(0, 1, column, 1, column + 2, { "%typo" })
  wait_for("the error", function() return #vim.diagnostic.get(0) == 1 end)
  local found = vim.diagnostic.get(0)[1]
  assert(found.lnum == 1 and found.col == column and found.end_col == column + 5, vim.inspect(found))
  vim.api.nvim_buf_set_text(0, 1, column, 1, column + 5, { "%x" })
  wait_for("the error go", function() return #vim.diagnostic.get(0) == 0 end)
end

local function check_hover_and_definition()
  local hover = ask("textDocument/hover", at(2, "%y")).contents.value
  assert(hover:find("f32[4, d0]", 1, true) and hover:find("it is an input", 1, true), hover)
  at(3, "%y")
  vim.lsp.buf.definition()
  wait_for("the jump", function() return vim.deep_equal(vim.api.nvim_win_get_cursor(0), { 2, column_of(2, "%y") }) end)
end

-- Neovim shows hints from version 0.10 on.
local function check_hints(whole)
  assert(ask("textDocument/inlayHint", whole)[2].label == "f32[4, d0]")
  if not vim.lsp.inlay_hint then return end
  vim.lsp.inlay_hint.enable(true, { bufnr = 0 })
  wait_for("the hints", function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) == 2 end)
end

local function check_code_action()
  vim.ui.select = function(choices, _, choose) choose(choices[1]) end
  vim.lsp.buf.code_action()
  wait_for("the refined types", function() return line(3) == "  return %y : !torch.vtensor<[4,?],f32>" end)
  assert(vim.endswith(line(1), ") -> !torch.vtensor<[4,?],f32> {"), line(1))
  assert(vim.endswith(line(2), "f32> -> !torch.vtensor<[4,?],f32> // ü"), line(2))
end

local passed, problem = pcall(function()
  vim.api.nvim_buf_set_lines(0, 0, -1, true, {
    "func.func @main(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor {",
    '  %s = torch.constant.str "é😀😀" %y = torch.aten.t %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor // ü',
    "  return %y : !torch.vtensor",
    "}",
  })
  attach()
  check_diagnostics()
  check_hover_and_definition()
  local range = { start = { line = 0, character = 0 }, ["end"] = { line = 4, character = 0 } }
  check_hints({ textDocument = at(1, "func").textDocument, range = range })
  check_code_action()
end)
io.stdout:write(passed and "passed" or problem)
vim.cmd(passed and "qall!" or "cquit!")
