package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/output"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/recovery"
)

func (a *App) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover CLASS",
		Short: "Bring back a class that was deleted while in use",
		Long: `Bring back a class that was deleted while in use, and that its entries still hold.
No address moves and no pool is deleted. A pool that is gone is made again.`,
		Example: "  kubectl ipam recover public",
		Args:    arity(1, 1), ValidArgsFunction: a.completeArgs(classNames),
	}
	timeout := span(verbTimeout)
	cmd.Flags().Var(&timeout, "timeout", "How long to wait until the class is configured; 0 does not wait")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := nameOf(args[0], classKinds)
		if err != nil {
			return err
		}
		c, _, err := a.connect()
		if err != nil {
			return err
		}
		admin := recovery.Admin{Client: c, Poll: verbPoll, StepTimeout: verbTimeout}
		if err := admin.Recover(cmd.Context(), name); err != nil {
			if lost, ok := errors.AsType[recovery.LostError](err); ok {
				return errors.Join(err, output.Encode(a.Out, output.YAML, lost.Manifest))
			}
			return err
		}
		if _, err := fmt.Fprintf(a.Out, "Class %s is back.\n", name); err != nil || timeout == 0 {
			return err
		}
		return admin.Await(cmd.Context(), name, time.Duration(timeout), verbGrace)
	}
	return cmd
}
