"""What policies are made of."""

from dali_rs.auto_aug.core._augmentation import Augmentation as _Augmentation
from dali_rs.auto_aug.core._augmentation import signed_bin
from dali_rs.auto_aug.core._select import select
from dali_rs.auto_aug.core.decorator import augmentation
from dali_rs.auto_aug.core.policy import Policy

__all__ = ["Policy", "_Augmentation", "augmentation", "select", "signed_bin"]
