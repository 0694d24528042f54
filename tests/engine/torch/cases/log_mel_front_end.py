import torch, torch.nn.functional as F
wave = torch.sin(2 * torch.pi * 3 * torch.arange(64) / 16 + 0.3) + torch.linspace(0, 1, 64) ** 2
wave = torch.cat([wave[:1], wave[1:] - 0.97 * wave[:-1]]).unsqueeze(0)
spec = torch.stft(wave, n_fft=16, hop_length=8, window=torch.hann_window(16), return_complex=True)
power = spec[..., :-1].abs() ** 2
centres = torch.linspace(0, 8, 5)
bank = (1 - (torch.arange(9)[None] - centres[1:-1, None]).abs() / 2).clamp(min=0)
mel = torch.clamp(bank @ power, min=1e-3).log10()
mel = (torch.maximum(mel, mel.max() - 8.0) + 4.0) / 4.0
mel = F.pad(mel, (0, 2))
print(spec.shape, spec.stride(), spec.dtype, power.stride())
print(mel[0, :, 2])
