"""The update rules. Each changes a parameter in place, as often as PyTorch does, so that versions agree."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from engine.tensor.calls import one_operator
from engine.tensor.kernels import has_values
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor
from engine.tensor.writing import assign
from engine.torch import functions as torch
from engine.torch.optim.optimizer import Group, Optimizer

State = dict[str, Any]


class ElementwiseOptimizer(Optimizer):
    """Updates each parameter that has a gradient, independently of the others."""

    def __init__(self, params: Iterable[Any], **defaults: Any) -> None:
        for name, spoken in [("lr", "learning rate"), ("eps", "epsilon value")]:
            if defaults.get(name, 0) < 0:
                raise ValueError(f"Invalid {spoken}: {defaults[name]}")
        for name in ("momentum", "weight_decay", "alpha", "lr_decay", "rho"):
            if defaults.get(name, 0) < 0:
                raise ValueError(f"Invalid {name} value: {defaults[name]}")
        for index, beta in enumerate(defaults.get("betas", ())):
            if not 0 <= beta < 1:
                raise ValueError(f"Invalid beta parameter at index {index}: {beta}")
        for name in ("differentiable", "capturable"):
            if defaults.get(name):
                unsupported(f"torch.optim.{type(self).__name__}({name}=True)")
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._update_all()
        return loss

    @one_operator("step")
    def _update_all(self) -> None:
        with torch.no_grad():
            for group in self.param_groups:
                for param in group["params"]:
                    if param.grad is not None:
                        # A fused kernel writes without touching the version counter.
                        target = param.data if group.get("fused") else param
                        if not has_values(param.grad):
                            self._give_up_values(param)
                        self._update(param, target, self._gradient(param, group), group)

    def _give_up_values(self, param: Tensor) -> None:
        """They are about to be mixed with unknown ones, so it would be a waste to make or scale them first."""
        for tensor in (param, *(value for name, value in self.state.get(param, {}).items() if name != "step")):
            if isinstance(tensor, Tensor):
                assign(tensor, param.grad)

    def _gradient(self, param: Tensor, group: Group) -> Tensor:
        grad = -param.grad if group["maximize"] else param.grad
        if group["weight_decay"] and not group.get("decoupled_weight_decay"):
            return grad.add(param, alpha=group["weight_decay"])
        return grad

    def _advance(self, param: Tensor, *averages: str) -> State:
        """The parameter's state with its step counted. The named tensors start as zeros."""
        state = self.state[param]
        if not state:
            state["step"] = torch.tensor(0.0)
            state.update({name: torch.zeros_like(param) for name in averages})
            if param.grad is not None and not has_values(param.grad):
                self._give_up_values(param)
        state["step"] += 1
        return {name: tensor.data for name, tensor in state.items()} if self.defaults.get("fused") else state

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        raise NotImplementedError


class SGD(ElementwiseOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        if momentum := group["momentum"]:
            velocity = self.state[param].get("momentum_buffer")
            if velocity is None:
                velocity = self.state[param]["momentum_buffer"] = grad.detach().clone()
            else:
                velocity.mul_(momentum).add_(grad, alpha=1 - group["dampening"])
            grad = grad.add(velocity, alpha=momentum) if group["nesterov"] else velocity
        target.add_(grad, alpha=-float(group["lr"]))


class Adam(ElementwiseOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=tuple(betas),
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        state = self._advance(param, "exp_avg", "exp_avg_sq", *(["max_exp_avg_sq"] if group["amsgrad"] else []))
        (beta1, beta2), lr, step = group["betas"], float(group["lr"]), state["step"].item()
        if group["weight_decay"] and group["decoupled_weight_decay"]:
            target.mul_(1 - lr * group["weight_decay"])
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = state["exp_avg_sq"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        if group["amsgrad"]:
            square = state["max_exp_avg_sq"].copy_(torch.maximum(state["max_exp_avg_sq"], square))
        spread = (square.sqrt() / (1 - beta2**step) ** 0.5).add_(group["eps"])
        target.addcdiv_(mean, spread, value=-lr / (1 - beta1**step))


class AdamW(Adam):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, decoupled_weight_decay=True, **options)


class RMSprop(ElementwiseOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            alpha=alpha,
            eps=eps,
            centered=centered,
            weight_decay=weight_decay,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        optional = [
            name for name, option in [("momentum_buffer", "momentum"), ("grad_avg", "centered")] if group[option]
        ]
        state, alpha = self._advance(param, "square_avg", *optional), group["alpha"]
        variance = state["square_avg"].mul_(alpha).addcmul_(grad, grad, value=1 - alpha)
        if group["centered"]:
            mean = state["grad_avg"].lerp_(grad, 1 - alpha)
            variance = variance.addcmul(mean, mean, value=-1)
        spread = variance.sqrt().add_(group["eps"])
        if group["momentum"]:
            target.add_(state["momentum_buffer"].mul_(group["momentum"]).addcdiv_(grad, spread), alpha=-group["lr"])
        else:
            target.addcdiv_(grad, spread, value=-group["lr"])


class Adagrad(ElementwiseOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            eps=eps,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )
        for group in self.param_groups:
            for param in group["params"]:
                self.state[param] = {
                    "step": torch.tensor(0.0),
                    "sum": torch.full_like(param, initial_accumulator_value),
                }

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        state = self._advance(param, "sum")
        lr = group["lr"] / (1 + (state["step"].item() - 1) * group["lr_decay"])
        target.addcdiv_(grad, state["sum"].addcmul_(grad, grad).sqrt().add_(group["eps"]), value=-lr)


class Adadelta(ElementwiseOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            maximize=maximize,
            capturable=capturable,
            foreach=foreach,
            differentiable=differentiable,
        )

    def _update(self, param: Tensor, target: Tensor, grad: Tensor, group: Group) -> None:
        state, rho, eps = self._advance(param, "square_avg", "acc_delta"), group["rho"], group["eps"]
        spread = state["square_avg"].mul_(rho).addcmul_(grad, grad, value=1 - rho).add(eps).sqrt_()
        delta = state["acc_delta"].add(eps).sqrt_().div_(spread).mul_(grad)
        state["acc_delta"].mul_(rho).addcmul_(delta, delta, value=1 - rho)
        target.add_(delta, alpha=-group["lr"])
