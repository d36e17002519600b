package render

import (
	"log/slog"

	"github.com/brine/brine/daemons/internal/config"
)

// FromConfig returns the renderer that a master's or minion's settings describe.
func FromConfig(cfg *config.Common, log *slog.Logger) (*Renderer, error) {
	return New(Options{
		Pipeline: cfg.Renderer, Blacklist: cfg.RendererBlacklist, Whitelist: cfg.RendererWhitelist,
		JinjaEnv: cfg.JinjaEnv, JinjaSLSEnv: cfg.JinjaSLSEnv,
		TrimBlocks: cfg.JinjaTrimBlocks, LstripBlocks: cfg.JinjaLstripBlocks, AllowUndefined: cfg.AllowUndefined,
		GPGKeyDir: cfg.GPGKeyDir, GPGMayFail: !cfg.GPGDecryptMustSucceed,
		Timeout: cfg.RenderTimeout, MaxBytes: cfg.RenderMaxSize, Log: log,
	})
}
