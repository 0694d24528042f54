import torch

wave = torch.arange(40.0).sin().requires_grad_()
window = torch.hann_window(8)
spectra = torch.stft(wave, 8, 2, window=window, return_complex=True)
power = spectra.abs() ** 2
again = torch.istft(spectra, 8, 2, window=window, length=40)
(power.mean() + again.sum()).backward()
print(spectra.stride(), power[:, 3], wave.grad[:5], torch.allclose(wave, again, atol=1e-5))
